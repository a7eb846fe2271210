"""From named columns of cells to a `Dataset`: the id, the labels, and each column's values."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from clust.errors import InputError
from clust.inputs.dataset import Dataset, RowNumbers, label_codes
from clust.inputs.tables.cells import Reading, spell
from clust.inputs.tables.columns import read_column, read_words
from clust.inputs.tables.frames import Cells
from clust.inputs.tables.items import Table
from clust.inputs.tables.numbers import plain_numbers
from clust.inputs.tables.roles import ColumnRoles, ColumnType, match_columns
from clust.threads import map_ordered

_ANY_TYPE = ColumnType()


@dataclasses.dataclass(frozen=True)
class Sheet:
    cells: dict[str, Cells]
    #: Columns that are no features unless they are chosen.
    aside: Sequence[str] = ()
    index: pd.Index | None = None
    notes: Sequence[str] = ()
    #: The decimal mark of each column whose numbers are already read and had one.
    marks: Mapping[str, str] = dataclasses.field(default_factory=dict)
    presumed: frozenset[str] = frozenset()


def roles_in(names: Sequence[str], roles: ColumnRoles) -> ColumnRoles:
    """The user's roles or, for new rows, the fitted ones, under this table's spellings."""
    if not roles.fitted:
        return roles.resolved(dict.fromkeys(names))
    fitted = roles.fitted
    types, id = fitted.get("types", {}), fitted.get("id") or ""
    own = match_columns([*roles.readings, *types, id], names)

    def spelled(by_name: Mapping[str, Any]) -> dict[str, Any]:
        return {own[name]: value for name, value in by_name.items() if name in own}

    return ColumnRoles(
        labels=ColumnRoles(roles.labels).resolved(names).labels,
        id=own.get(id),
        types={name: ColumnType(**t) for name, t in spelled(types).items()},
        fitted={**fitted, "readings": spelled(roles.readings)},
    )


def assemble(sheet: Sheet, roles: ColumnRoles) -> Dataset:
    cells, fitted, notes = sheet.cells, roles.fitted, list(sheet.notes)
    truth, classes = (None, []) if roles.labels is None else _truth(cells[roles.labels])
    names = [name for name in cells if name not in (roles.labels, roles.id)]
    wanted = _features(names, sheet.aside, roles)
    memos = roles.readings

    def read(name: str) -> Reading:
        given, column = roles.types.get(name, _ANY_TYPE), cells[name]
        return read_column(name, column, given, memos.get(name, {}))

    unread = [name for name in names if isinstance(cells[name], pa.Array)]
    readings = dict(zip(unread, map_ordered(read, unread), strict=True))
    proven = {*sheet.marks.values(), *(c for reading in readings.values() for c in reading.proves)}
    known = set(fitted.get("conventions", ()))
    ids = _ids(cells[roles.id], roles) if roles.id else None
    features: dict[str, Any] = {}
    aside: dict[str, Any] = {roles.id: pd.Series(ids)} if roles.id else {}
    guessed, remembered = {}, {}
    for name in names:
        if (reading := readings.get(name)) is None:
            values, memo = cells[name], _memo_of_typed(cells[name], sheet.marks.get(name))
        else:
            own = {memos.get(name, {}).get("convention")}
            values, used = _settle(reading, (proven - known, own, known, proven, sheet.presumed))
            if values is None and name in wanted:
                problem = f"{reading.problem}, or leave the column out with --exclude."
                if not reading.harmless:
                    raise InputError(problem)
                (used, values), guessed[name] = next(iter(reading.rivals.items())), problem
                notes.append(f"Column {name!r} is read with a decimal {used}; no cell settles it.")
            memo = reading.memo | ({"convention": used} if used else {})
            if reading.note and name in wanted:
                notes.append(reading.note)
                memo["strays"] = True
        if name in wanted:
            _check_order(name, values, roles)
            remembered[name] = memo
            is_vector = values.ndim == 2
            features |= _spread(name, values) if is_vector else {name: values}
        elif values is None or values.ndim == 1:
            aside[name] = read_words(cells[name]) if values is None else values
    frame = pd.DataFrame(features)
    if fitted.get("id") and not roles.id:
        notes.append(f"There is no column {fitted['id']!r}, so the rows are named by number.")
    table = Table(
        frame,
        chosen=roles.columns is not None,
        guessed=guessed,
        types=roles.types,
        aside=pd.DataFrame(aside, index=frame.index),
        id=roles.id,
        index=sheet.index,
        readings=remembered,
        conventions=sorted(proven),
    )
    return Dataset(table, ids or RowNumbers(len(frame)), truth, classes, notes=notes)


def _features(names: list[str], aside: Collection[str], roles: ColumnRoles) -> set[str]:
    if roles.readings:
        return set(roles.readings).intersection(names)
    wanted = set(names).difference(aside) if roles.columns is None else set(roles.columns)
    if not (wanted := wanted.difference(roles.exclude)):
        raise InputError("No column is left to cluster by.")
    return wanted


def _memo_of_typed(values: Cells, mark: str | None) -> dict[str, Any]:
    kind = {"f": "numbers", "M": "dates"}.get(values.dtype.kind, "words")
    return {"kind": "vectors" if values.ndim == 2 else kind} | (
        {"convention": mark} if mark else {}
    )


def _settle(reading: Reading, sources: Iterable[Collection[Any]]) -> tuple[Any, str | None]:
    """The values under the first source that names one convention, and that convention."""
    for conventions in sources:
        if len(fitting := [name for name in reading.rivals if name in conventions]) == 1:
            return reading.rivals[fitting[0]], fitting[0]
    return reading.values, min(reading.proves) if len(reading.proves) == 1 else None


def _spread(name: str, vectors: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}[{at}]": part for at, part in enumerate(vectors.T)}


def _check_order(name: str, values: Any, roles: ColumnRoles) -> None:
    if roles.fitted or not (order := roles.types.get(name, _ANY_TYPE).order):
        return
    listed = {Table.category_key(value) for value in order}
    if others := [v for v in values.dropna().unique() if Table.category_key(v) not in listed]:
        raise InputError(
            f"Column {name!r} holds {others[0][:40]!r}, which its order does not list."
        )


def _ids(cells: pa.Array, roles: ColumnRoles) -> list[str]:
    ids = cells.to_pylist()
    if "" in ids:
        raise InputError(f"The id {roles.id!r} is blank in row {ids.index('')}, counting from 0.")
    if not roles.fitted and (is_repeat := pd.Index(ids).duplicated()).any():
        raise InputError(
            f"The id {roles.id!r} must differ in every row, but {ids[is_repeat.argmax()][:40]!r} "
            f"comes again in row {is_repeat.argmax()}, counting from 0."
        )
    return ids


def _truth(cells: Cells) -> tuple[np.ndarray, list[str]]:
    if not isinstance(cells, pa.Array):
        cells = spell(cells.tolist())
    if plain := plain_numbers(cells):
        return label_codes(plain[0], np.isnan(plain[0]))
    codes, classes = pd.factorize(read_words(cells), sort=True)
    return codes.astype(np.int64), list(classes)
