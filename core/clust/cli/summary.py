"""What a command prints when it is done."""

import json
import shlex
import shutil
import textwrap
from collections.abc import Iterator
from math import log
from pathlib import Path
from typing import Any

import typer

from clust.api.context import Context
from clust.cli.terminal import harmless, say
from clust.escaping import printable
from clust.io.run import REPORT, Run
from clust.jobs.encoding import Encoded

_SIZES_SHOWN, _SKIPS_SHOWN = 12, 5
_NOUNS = {"images": "image", "table": "row", "vectors": "vector"}


def show_run(run: Run, folder: Path, as_json: bool) -> None:
    record = run.record()
    for warning in run.warnings:
        say(f"Warning: {warning}")
    if as_json:
        typer.echo(json.dumps({"out": printable(str(folder)), **record}, indent=2))
        return
    items = _counted(record["n_items"], _NOUNS[run.input_kind])
    typer.echo(f"{_counted(record['n_clusters'], 'cluster')} in {items}\n")
    width = max(60, shutil.get_terminal_size().columns) - 12
    for title, text in _lines(record, folder):
        pieces = textwrap.wrap(
            harmless(text), width, break_long_words=False, break_on_hyphens=False
        )
        typer.echo(f"  {title:<10}" + ("\n" + " " * 12).join(pieces))


def show_written(what: str, encoded: Encoded, context: Context) -> None:
    for item, reason in encoded.skipped:
        say(f"Skipped {item}: {reason}")
    for message in (*context.notes, *context.warnings):
        say(message)
    typer.echo(harmless(f"Wrote {what}."))


def _lines(record: dict[str, Any], folder: Path) -> Iterator[tuple[str, str]]:
    config, sizes, skipped = record["config"], record["cluster_sizes"], record["skipped"]
    rest = f" ... {sizes[-1]:,}" if len(sizes) > _SIZES_SHOWN else ""
    yield "Sizes", "  ".join(f"{size:,}" for size in sizes[:_SIZES_SHOWN]) + rest
    chain = " > ".join([config["encoder"], *config["refiner"], config["assigner"]])
    yield "Pipeline", f"{chain}, optimizer {config['optimizer']}, {record['distance']} distance"
    scores = record["scores"].items()
    yield "Scores", ", ".join(f"{n} {'undefined' if s is None else f'{s:.3f}'}" for n, s in scores)
    if record["label_tuned"]:
        yield "", "label_tuned: the true labels steered this search, so its scores flatter it."
    counts = [level["n_clusters"] for level in record["levels"]]
    if counts:
        best = min(
            record["levels"], key=lambda level: abs(log(level["n_clusters"] / record["n_clusters"]))
        )
        coarser = [str(count) for count in counts if count < record["n_clusters"]]
        sides = {"coarser": coarser, "finer": list(map(str, counts[len(coarser) :]))}
        yield "Levels", "; ".join(f"{side} {', '.join(ks)}" for side, ks in sides.items() if ks)
        yield "", f"Switch with: clust recut {shlex.quote(str(folder))} -k {best['n_clusters']}"
    if record["n_duplicates"]:
        yield "Repeats", f"{record['n_duplicates']:,}, marked under duplicate_of in labels.csv"
    if record["n_clusters"] == 1 < record["n_items"] and "k" not in config:
        yield "Levels", "The items show no groups. To divide them anyway, give -k."
    for at, skip in enumerate(skipped[:_SKIPS_SHOWN]):
        yield "" if at else "Skipped", f"{skip['item']}: {skip['reason']}"
    if len(skipped) > _SKIPS_SHOWN:
        yield "", f"and {len(skipped) - _SKIPS_SHOWN:,} more, listed in run.json"
    for at, note in enumerate(record["notes"]):
        yield "" if at else "Notes", note
    timings = record["timings"]
    stages = ", ".join(f"{stage} {s:.1f}" for stage, s in timings.items() if s >= 0.05)
    yield (
        "Time",
        f"{sum(timings.values()):.1f} s on {record['device']}" + (stages and f" ({stages})"),
    )
    yield "Saved in", str(folder)
    yield "Open", str(folder / REPORT)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
