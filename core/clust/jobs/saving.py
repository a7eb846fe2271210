"""Saves a run with its report."""

import dataclasses
import html
import time

from clust.api.messages import Message
from clust.escaping import printable
from clust.io.profiles import profiled
from clust.io.run import Run
from clust.io.run_folder import RunFolder


def save_run(run: Run, folder: RunFolder) -> Run:
    """The run as it was saved: with the report's time, and a warning if the page failed."""
    start, messages, run = time.perf_counter(), run.messages, profiled(run)
    try:
        from clust.report import build_report

        page = build_report(run)
    except Exception as error:  # A page that fails must not cost the run.
        text = (
            f"The report could not be built ({type(error).__name__}: {error}). "
            "The rest of the run is whole; try again with clust report."
        )
        messages = [*messages, Message("warning", text)]
        page = f'<!doctype html><meta charset="utf-8"><p>{html.escape(printable(text))}'
    timings = run.timings | {"report": time.perf_counter() - start}
    saved = dataclasses.replace(run, messages=messages, timings=timings)
    return dataclasses.replace(saved, messages=[*messages, *folder.write(saved, page)])
