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

from clust.cli.terminal import harmless, tell
from clust.escaping import counted, printable
from clust.io.run import REPORT, Run

_SIZES_SHOWN = 12


def show_run(run: Run, folder: Path, as_json: bool) -> None:
    record, told = run.record(), run.told()
    tell(message for message in told if as_json or message.severity == "warning")
    if as_json:
        typer.echo(json.dumps({"out": printable(str(folder)), **record}, indent=2))
        return
    items = counted(record["n_items"], run.kind.noun)
    typer.echo(f"{counted(record['n_clusters'], 'cluster')} in {items}\n")
    width = max(60, shutil.get_terminal_size().columns) - 12
    notes = [text for level, text in told if level == "note"]
    if run.awaits_names:
        notes.append(f"Name the clusters with: clust name {shlex.quote(str(folder))}")
    for title, text in _lines(record, notes, folder):
        pieces = textwrap.wrap(
            harmless(text), width, break_long_words=False, break_on_hyphens=False
        )
        typer.echo(f"  {title:<10}" + ("\n" + " " * 12).join(pieces))


def show_names(run: Run) -> None:
    typer.echo("\n".join(map(harmless, _named_clusters(run.record()))))


def _lines(record: dict[str, Any], notes: list[str], folder: Path) -> Iterator[tuple[str, str]]:
    config, sizes = record["config"], record["cluster_sizes"]
    rest = f" ... {sizes[-1]:,}" if len(sizes) > _SIZES_SHOWN else ""
    if any(record["cluster_names"]):
        lines = _named_clusters(record)
        yield from zip(["Clusters", *[""] * (_SIZES_SHOWN - 1)], lines, strict=False)
        if len(lines) > _SIZES_SHOWN:
            yield "", f"and {len(lines) - _SIZES_SHOWN:,} more"
    else:
        yield "Sizes", "  ".join(f"{size:,}" for size in sizes[:_SIZES_SHOWN]) + rest
    if record["verdict"]:
        stability = record["stability"] if len(sizes) > 1 else None
        said = {"none": "no groups"}.get(record["verdict"], f"{record['verdict']} groups")
        yield "Verdict", said + ("" if stability is None else f", stability {stability:.2f}")
    encoders = " + ".join(record["views"] or [config["encoder"]])
    chain = " > ".join([encoders, *config["refiner"], config["assigner"]])
    yield "Pipeline", f"{chain}, optimizer {config['optimizer']}, {record['distance']} distance"
    scores = record["scores"].items()
    yield "Scores", ", ".join(f"{n} {'undefined' if s is None else f'{s:.3f}'}" for n, s in scores)
    if record["label_tuned"]:
        yield "", "label_tuned"
    counts = [level["n_clusters"] for level in record["levels"]]
    if counts:
        best = min(
            record["levels"], key=lambda level: abs(log(level["n_clusters"] / record["n_clusters"]))
        )
        coarser = [str(count) for count in counts if count < record["n_clusters"]]
        sides = {"coarser": coarser, "finer": list(map(str, counts[len(coarser) :]))}
        yield "Levels", "; ".join(f"{side} {', '.join(ks)}" for side, ks in sides.items() if ks)
        yield "", f"Switch with: clust recut {shlex.quote(str(folder))} -k {best['n_clusters']}"
    for at, note in enumerate(notes):
        yield "" if at else "Notes", note
    timings = record["timings"]
    stages = ", ".join(f"{stage} {s:.1f}" for stage, s in timings.items() if s >= 0.05)
    yield (
        "Time",
        f"{sum(timings.values()):.1f} s on {record['device']}" + (stages and f" ({stages})"),
    )
    yield "Saved in", str(folder)
    yield "Open", str(folder / REPORT)


def _named_clusters(record: dict[str, Any]) -> list[str]:
    ids, sizes = record["cluster_ids"], [f"{size:,}" for size in record["cluster_sizes"]]
    rows = zip(ids, sizes, record["cluster_names"], strict=True)
    widths = len(str(max(ids))), max(map(len, sizes)) + 2
    return [f"{at:<{widths[0]}} {f'({size})':>{widths[1]}}  {name}" for at, size, name in rows]
