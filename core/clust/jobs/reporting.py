"""Writes a saved run's page again."""

import dataclasses
import shutil
from pathlib import Path

from clust.api.messages import Message
from clust.errors import InputError
from clust.io.new_files import new_file, numbered
from clust.io.run import Run
from clust.io.source import find_input


def write_report(
    run: Run, page: Path, moved: str | None = None, overwrite: bool = True
) -> list[Message]:
    from clust.report import build_report, shows_items

    texts = []
    if run.kind.can_be_shown and (moved or run.items is None):
        try:
            run = dataclasses.replace(run, items=find_input(run, moved).items)
        except InputError as error:
            if moved:
                raise
            texts.append(f"{error} The page shows names only.")
            if overwrite and page.is_file() and shows_items(page):
                # It may hold the last pictures of what was clustered.
                texts.append(f"The earlier page is kept as {shutil.copy(page, numbered(page))}.")
    with new_file(page, overwrite) as file:
        file.write_text(build_report(run), encoding="utf-8")
    return [Message("warning", text) for text in texts]
