"""The files of a run folder that users read, and may edit: its tables and its record."""

from __future__ import annotations

import csv
import io
import shlex
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.messages import Message
from clust.engine.model import Labelling
from clust.escaping import item_cell, text_cell
from clust.inputs.dataset import RowNumbers
from clust.io import edit_log
from clust.io.cluster_table import cluster_table
from clust.io.new_files import (
    new_file,
    numbered,
    write_csv,
)
from clust.io.run import (
    CLUSTERS,
    LABELS,
    RECORD,
    TRIALS,
    Run,
)

_COLUMNS = ("item", "cluster", "confidence", "outlier", "duplicate_of")


def write_labels(
    path: Path,
    names: Sequence[str],
    labelling: Labelling,
    duplicate_of: np.ndarray,
    near_copy_of: np.ndarray | None = None,
    **more: Iterable[Any],
) -> None:
    cells = range(len(names)) if isinstance(names, RowNumbers) else list(map(item_cell, names))

    def named(links: np.ndarray) -> Iterable[Any]:
        return (cells[at] if at >= 0 else "" for at in links.tolist())

    if near_copy_of is not None:
        more = {"near_copy_of": named(near_copy_of), **more}
    columns = (
        cells,
        labelling.cluster.tolist(),
        map("{:.4f}".format, labelling.confidence.tolist()),
        map("{:.4f}".format, labelling.outlier.tolist()),
        named(duplicate_of),
    )
    write_csv(path, [*_COLUMNS, *more], zip(*columns, *more.values(), strict=True))


def flag_cells(flags: np.ndarray) -> list[str]:
    return ["true" if flag else "false" for flag in flags.tolist()]


def _table_writers(run: Run) -> dict[str, Callable[[Path], object]]:
    """For each file that a correction changes, but for the report."""
    more = {"unsure": flag_cells(run.clusters.unsure)} if run.batches else {}
    return {
        LABELS: lambda path: write_labels(
            path, run.names, run.labelling, run.duplicate_of, run.near_copy_of, **more
        ),
        CLUSTERS: lambda path: _write_columns(path, cluster_table(run)),
        RECORD: lambda path: path.write_text(run.record_text(), encoding="utf-8"),
    }


def write_tables(run: Run, folder: Path) -> None:
    """Into a new folder."""
    for name, write in _table_writers(run).items():
        write(folder / name)
    columns = dict.fromkeys(key for row in reversed(run.trials) for key in row)
    _write_columns(folder / TRIALS, {key: [t.get(key, "") for t in run.trials] for key in columns})


def publish(run: Run, folder: Path) -> list[Message]:
    """Rewrite the tables and the record of a saved run. The caller holds its `EditLock`."""
    messages = keep_edited_labels(run, folder)
    # All are written before the first takes its place, so that a kill leaves them in step.
    with ExitStack() as stack:
        files = {}
        for name, write in reversed(_table_writers(run).items()):
            files[name] = stack.enter_context(new_file(folder / name, overwrite=True))
            write(files[name])
        edit_log.append(folder, run, edit_log.tables_line(files[LABELS], files[CLUSTERS]))
    return messages


def unread_labels(run: Run, folder: Path) -> list[Message]:
    """Warnings for whoever opens a run whose labels.csv or clusters.csv the user has changed."""
    return [
        Message(
            "warning",
            f"{table} has been edited. The edits count only once you run: "
            + shlex.join(["clust", "edit", str(folder), "--from", str(table)]),
        )
        for table in _edited_tables(run, folder)
    ]


def _edited_tables(run: Run, folder: Path) -> list[Path]:
    return [table for table in (folder / LABELS, folder / CLUSTERS) if _is_edited(run, table)]


def _is_edited(run: Run, table: Path) -> bool:
    """Whether it holds anything that clust did not write."""
    try:
        if edit_log.wrote_table(table, content := table.read_bytes()):
            return False
        header, *rows = csv.reader(io.StringIO(content.decode(), newline=""))
    except OSError:
        return False
    except (ValueError, csv.Error):
        return True
    # Format 1 has no log to ask.
    own = zip(map(item_cell, run.names), map(str, run.clusters.fitted.tolist()), strict=True)
    return header != list(_COLUMNS) or [tuple(row[:2]) for row in rows] != list(own)


def keep_edited_labels(run: Run, folder: Path) -> list[Message]:
    kept = {table: shutil.copy(table, numbered(table)) for table in _edited_tables(run, folder)}
    return [
        Message("note", f"Your version of {table.name} is kept as {copy}.")
        for table, copy in kept.items()
    ]


def _write_columns(path: Path, columns: dict[str, list[Any]]) -> None:
    rows = zip(*columns.values(), strict=True)
    write_csv(path, list(map(_cell, columns)), (map(_cell, row) for row in rows))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}" if value == value else ""
    return text_cell(value) if isinstance(value, str) else value
