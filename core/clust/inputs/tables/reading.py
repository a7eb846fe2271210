"""From a file or a data frame to its named columns of cells."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from clust.errors import InputError
from clust.inputs.dataset import Dataset
from clust.inputs.tables import stored
from clust.inputs.tables.assembly import Sheet, assemble, roles_in
from clust.inputs.tables.delimited import read_delimited
from clust.inputs.tables.files import Format
from clust.inputs.tables.frames import Cells, frame_cells, frame_text
from clust.inputs.tables.grid import Grid
from clust.inputs.tables.layout import Layout, find_layout
from clust.inputs.tables.numbers import plain_columns
from clust.inputs.tables.roles import NUMERIC_TYPES, ColumnRoles, ColumnType

_FRAME_READERS = {
    "parquet": stored.read_parquet,
    "arrow": stored.read_arrow,
    "records": stored.read_records,
}


def read_table(path: Path, form: Format, roles: ColumnRoles) -> Dataset:
    try:
        if form == "anndata":
            from clust.inputs.tables.anndata import read_anndata

            wanted = roles.readings or roles.columns or ()
            frame, annotations, notes = read_anndata(path, wanted)
            dataset = read_frame(frame, roles, annotations)
            return dataclasses.replace(dataset, path=path, notes=notes + dataset.notes)
        if form in _FRAME_READERS:
            return dataclasses.replace(read_frame(_FRAME_READERS[form](path), roles), path=path)
        sheet, roles, layout = _read_sheet(path, form, roles)
        original = partial(_original, path, form, layout, list(sheet.cells))
        return dataclasses.replace(assemble(sheet, roles), path=path, load_original=original)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def read_frame(frame: pd.DataFrame, roles: ColumnRoles, annotations: Sequence[str] = ()) -> Dataset:
    """Every row is kept, even an empty one, so that the labels line up with the frame.

    A named index and the `annotations` are no features unless they are chosen.
    """
    if frame.empty:
        raise InputError(f"The table is empty: {len(frame)} rows, {frame.shape[1]} columns.")
    is_indexed = any(name is not None for name in frame.index.names)
    columns = list(frame.items())
    if is_indexed:
        columns += frame.iloc[:, :0].reset_index(allow_duplicates=True).items()
    titles = (" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n, _ in columns)
    names = _unique_names(enumerate(title.strip() for title in titles))
    roles = roles_in(names, roles)
    as_text, types = _kept_as_text(roles), dict(roles.types)
    cells: dict[str, Cells] = {}
    for name, (_, column) in zip(names, columns, strict=True):
        given = types.get(name, ColumnType())
        is_typed = column.dtype.kind in ("M" if given.kind == "date" else "iuf")
        is_read = name in as_text and not (is_typed and given.kind in ("date", *NUMERIC_TYPES))
        cells[name] = frame_text(column) if is_read else frame_cells(column)
        if getattr(column.dtype, "ordered", False) and not given.kind and not roles.fitted:
            order = tuple(frame_text(pd.Series(column.cat.categories)).to_pylist())
            types[name] = dataclasses.replace(given, kind="order", order=order)
    aside = [*annotations, *names[frame.shape[1] :]]
    dataset = assemble(Sheet(cells, aside, frame.index), dataclasses.replace(roles, types=types))
    original = partial(frame.reset_index, drop=not is_indexed, allow_duplicates=True)
    return dataclasses.replace(dataset, load_original=original)


def read_rows(path: Path, form: Format) -> list[list[str]]:
    """Every row as text, with any titles, header and totals, for a reader that can tell those."""
    if form in ("delimited", "workbook"):
        grid = _read_grid(path, form)
        cells = grid.cells(np.flatnonzero(grid.filled().any(axis=1)), range(grid.width))
        return list(cells.to_numpy(False).reshape(-1, grid.width).tolist())
    frame = cast("pd.DataFrame", read_table(path, form, ColumnRoles()).original)
    rows = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return [[str(cell).strip() for cell in row] for row in [list(frame), *rows]]


def _read_sheet(path: Path, form: Format, roles: ColumnRoles) -> tuple[Sheet, ColumnRoles, Layout]:
    grid = _read_grid(path, form)
    layout = find_layout(grid, roles.readings)
    names = dict(zip(layout.names, _unique_names(layout.names.items()), strict=True))
    roles = roles_in(list(names.values()), roles)
    as_text, rows = _kept_as_text(roles), layout.rows
    numbers: dict[int, Cells] = {}
    marks: dict[str, str] = {}
    for convention, mark in (("point", "."), ("comma", ",")):
        rest = np.array([at for at in names if at not in numbers and names[at] not in as_text], int)
        if len(rest):  # The first rows spare most columns of text the full attempt.
            first = grid.cells(rows[:3], rest).to_pylist()
            rest = rest[[not cell[:1].isalpha() or len(cell) < 5 for cell in first[-len(rest) :]]]
        if len(rest):
            found = plain_columns(grid.pieces(rows, rest), len(rows), len(rest), mark)
            for at, values, is_plain, has_decimals in zip(rest.tolist(), *found, strict=True):
                if is_plain:
                    numbers[at] = values
                    marks |= {names[at]: convention} if has_decimals else {}
    texts = iter(grid.columns(rows, [at for at in names if at not in numbers]))
    cells = {name: numbers[at] if at in numbers else next(texts) for at, name in names.items()}
    sheet = Sheet(cells, notes=grid.notes + layout.notes, marks=marks, presumed=grid.presumed)
    del grid
    pa.default_memory_pool().release_unused()
    return sheet, roles, layout


def _read_grid(path: Path, form: Format) -> Grid:
    if form == "workbook":
        from clust.inputs.tables.workbook import read_workbook

        return read_workbook(path)
    return read_delimited(path)


def _original(path: Path, form: Format, layout: Layout, names: list[str]) -> pd.DataFrame:
    """Read again when it is needed, as the text takes more memory than its numbers."""
    grid, columns = _read_grid(path, form), list(layout.names)
    if grid.typed is not None:
        rows = ([_as_shown(grid.typed[row][at]) for at in columns] for row in layout.rows)
        return pd.DataFrame(rows, columns=names, dtype=object)
    pieces = [piece.to_numpy(False) for piece in grid.pieces(layout.rows, columns)]
    cells = np.concatenate(pieces).reshape(-1, len(names))
    return pd.DataFrame(cells, columns=names, dtype=object)


def _as_shown(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _kept_as_text(roles: ColumnRoles) -> set[str | None]:
    """The columns that are read in a set way, however plain their numbers look."""
    words = (name for name, memo in roles.readings.items() if memo.get("kind") in ("words", "text"))
    return {roles.id, *words, *(name for name, given in roles.types.items() if given.kind)}


def _unique_names(given: Iterable[tuple[int, str]]) -> list[str]:
    names: dict[str, None] = {}
    for at, title in given:
        name = title or f"column_{at + 1}"
        while name in names:
            name = f"{name}_{at + 1}"
        names[name] = None
    return list(names)
