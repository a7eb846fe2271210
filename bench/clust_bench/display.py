"""A suite's rows as a table and as a plot."""

from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from clust_bench.results import Row


def _duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    return f"{seconds / size:.{2 if seconds / size < 100 else 0}f} {unit}"


def _free(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "seconds": ("time", _duration),
    "ratio": ("vs fastest peer", "{:.2f}x".format),
    "share_of_limit": ("of limit", "{:.0%}".format),
    "peak_bytes": ("peak", lambda size: f"{size / 1e6:,.0f} MB"),
}


def print_tables(suite: str, rows: list[Row]) -> None:
    """One table for each run of cases that share their columns."""
    cases = [list(case) for _, case in groupby(rows, lambda row: row["case"])]
    console = Console()
    if not console.is_terminal:
        console.width = 200
    for free, alike in groupby(cases, _free_columns):
        console.print(_table(suite, list(alike), free))
    for row in rows:
        if problem := row["wrong"] or row["missing"]:
            console.print(Text(f"{row['case']}, {row['name']}: {problem}"), soft_wrap=True)


def _free_columns(case: list[Row]) -> list[str]:
    return list({name: None for row in case for name in row["quality"]})


def _table(suite: str, cases: list[list[Row]], free: list[str]) -> Table:
    fixed = [key for key in _COLUMNS if any(row[key] for case in cases for row in case)]
    table = Table(suite, "", box=box.SIMPLE_HEAD, collapse_padding=True)
    for heading in [*(_COLUMNS[key][0] for key in fixed), *free]:
        table.add_column(Text(heading), justify="right", overflow="fold")
    for case in cases:
        for row in case:
            state = " (WRONG)" if row["wrong"] else " (missing)" if row["missing"] else ""
            cells = [row["case"] if row is case[0] else "", row["name"] + state]
            cells += ["" if row[key] is None else _COLUMNS[key][1](row[key]) for key in fixed]
            cells += [_free(row["quality"].get(name)) for name in free]
            table.add_row(*map(Text, cells), style=None if row["peer"] else "bold")
    return table


def plot(path: Path, rows: list[Row]) -> None:
    from matplotlib.figure import Figure

    rows = [row for row in rows if row["seconds"]]
    if not rows:
        return
    figure = Figure(figsize=(10, 1 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = ["0.7" if row["peer"] else "tab:blue" for row in rows]
    bars = axes.barh(range(len(rows)), [row["seconds"] for row in rows], color=colours, log=True)
    ratios = [f" {row['ratio']:.2f}x" if row["ratio"] and not row["peer"] else "" for row in rows]
    axes.bar_label(bars, ratios, fontsize=8)
    labels = [f"{row['case']}: {row['name']}" for row in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8, parse_math=False)
    axes.set(xlabel="seconds (peers in grey)", ylim=(len(rows) - 0.5, -0.5))
    figure.savefig(path, dpi=120)
