"""From a file or a data frame to a `Dataset`: names, labels, and each column's values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from clust.errors import InputError, unknown_name
from clust.inputs.dataset import Dataset, RowNumbers, label_codes
from clust.inputs.tables.cells import Reading, spell
from clust.inputs.tables.columns import read_column, read_words
from clust.inputs.tables.frames import Cells, frame_cells, read_parquet
from clust.inputs.tables.grid import Grid
from clust.inputs.tables.items import Table
from clust.inputs.tables.layout import find_layout
from clust.inputs.tables.numbers import plain_numbers
from clust.threads import map_ordered


def read_table(path: Path, labels: str | None, columns: Sequence[str] | None) -> Dataset:
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return read_frame(read_parquet(path), labels, columns, path)
        grid = _read_grid(path)
        layout = find_layout(grid)
        names = _unique_names(layout.names.items())
        cells = {
            name: layout.select(grid.columns[at])
            for name, at in zip(names, layout.names, strict=True)
        }
        load = grid.original

        def original() -> pd.DataFrame:
            part = load().iloc[layout.rows, list(layout.names)]
            return part.set_axis(names, axis=1).reset_index(drop=True)

        notes = grid.notes + layout.notes
        return _dataset(cells, labels, columns, original, path, notes, grid.presumed)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def read_frame(
    frame: pd.DataFrame, labels: str | None, columns: Sequence[str] | None, path: Path | None = None
) -> Dataset:
    """Every row is kept, even an empty one, so that the labels line up with the frame."""
    if frame.empty:
        raise InputError(f"The table is empty: {len(frame)} rows, {frame.shape[1]} columns.")
    titles = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame]
    names = _unique_names(enumerate(title.strip() for title in titles))
    cells = {name: frame_cells(frame.iloc[:, at]) for at, name in enumerate(names)}
    is_indexed = any(name is not None for name in frame.index.names)
    return _dataset(
        cells,
        labels,
        columns,
        lambda: frame.reset_index(drop=not is_indexed, allow_duplicates=True),
        path,
        [],
    )


def _read_grid(path: Path) -> Grid:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        from clust.inputs.tables.workbook import read_workbook

        return read_workbook(path)
    from clust.inputs.tables.delimited import read_delimited

    return read_delimited(path)


def _dataset(
    cells: dict[str, Cells],
    labels: str | None,
    columns: Sequence[str] | None,
    original: Callable[[], pd.DataFrame],
    path: Path | None,
    notes: list[str],
    presumed: frozenset[str] = frozenset(),
) -> Dataset:
    label = None if labels is None else _find(labels, cells, "labels column")
    truth, classes = (None, []) if label is None else _truth(cells[label])
    wanted = list(cells) if columns is None else _chosen(columns, cells, label)
    wanted = [name for name in wanted if name != label]
    if not wanted:
        raise InputError("No column is left to cluster by.")

    def read(name: str) -> Reading:
        column = cells[name]
        return read_column(name, column) if isinstance(column, pa.Array) else Reading(column)

    others = [name for name in cells if name != label]
    readings = dict(zip(others, map_ordered(read, others), strict=True))
    proven = {convention for reading in readings.values() for convention in reading.proves}
    values: dict[str, np.ndarray] = {}
    guessed = {}
    for name in wanted:
        reading = readings[name]
        column = _settle(reading, proven, presumed)
        if column is None:
            problem = f"{reading.problem}, or leave the column out with --columns."
            if not reading.harmless:
                raise InputError(problem)
            column, guessed[name] = next(iter(reading.rivals.values())), problem
        if column.ndim == 2:
            values |= {f"{name}[{at}]": part for at, part in enumerate(column.T)}
        else:
            values[name] = column
        notes += [reading.note] if reading.note else []
    table = Table(pd.DataFrame(values), columns is not None, guessed)
    return Dataset(table, RowNumbers(len(table)), truth, classes, [], notes, path, original)


def _settle(reading: Reading, proven: set[str], presumed: frozenset[str]) -> np.ndarray | None:
    for conventions in (proven, presumed):
        fitting = [values for name, values in reading.rivals.items() if name in conventions]
        if len(fitting) == 1:
            return fitting[0]
    return reading.values


def _truth(cells: Cells) -> tuple[np.ndarray, list[str]]:
    if not isinstance(cells, pa.Array):
        cells = spell(cells.tolist())
    if plain := plain_numbers(cells):
        return label_codes(plain[0], np.isnan(plain[0]))
    codes, classes = pd.factorize(read_words(cells), sort=True)
    return codes.astype(np.int64), list(classes)


def _unique_names(given: Iterable[tuple[int, str]]) -> list[str]:
    names: dict[str, None] = {}
    for at, title in given:
        name = title or f"column_{at + 1}"
        while name in names:
            name = f"{name}_{at + 1}"
        names[name] = None
    return list(names)


def _chosen(columns: Sequence[str], names: Collection[str], label: str | None) -> list[str]:
    given = [columns] if isinstance(columns, str) else columns
    chosen = {_find(str(name), names, "column") for name in given}
    if label in chosen:
        raise InputError(f"Column {label!r} holds the labels, so it cannot also be a feature.")
    return [name for name in names if name in chosen]


def _find(wanted: str, names: Collection[str], what: str) -> str:
    """The column of that name, or else the only one that differs just in case and spacing."""
    if wanted in names:
        return wanted
    key = Table.column_key(wanted)
    close = [name for name in names if Table.column_key(name) == key]
    if len(close) != 1:
        raise unknown_name(what, wanted, names)
    return close[0]
