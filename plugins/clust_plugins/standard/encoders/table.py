"""The `table` encoder: chooses a table's columns and brings them to one scale."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from clust import Context, Encoder, InputError, Table, Vectors, option
from clust.linalg import principal_axes
from clust.threads import map_ordered
from clust_plugins.standard.encoders.table_columns import (
    Column,
    Rule,
    encode,
    learn,
    reason_to_drop,
    rounded,
)

_NAMES_SHOWN = 12


class TableEncoder(Encoder):
    """Standardises numbers and dates, weighs categories less, and drops what tells rows nothing.

    Every statistic comes from the distinct rows in sorted order, so copies of rows, the order of
    rows or columns, and a column's units leave the output as it is.
    """

    accepts = ("table", "vectors")
    distance = "euclidean"

    variance: float = option(
        1.0, "Share of the variance to keep; below 1, PCA drops the rest", low=0.01, high=1.0
    )

    def fit_transform(self, items: Table | Vectors, context: Context) -> np.ndarray:
        frame = (table := _as_table(items)).frame
        columns = [Column.of(str(name), cells) for name, cells in frame.items()]
        is_array = isinstance(items, Vectors)
        used = _choose(columns, table.chosen, context)
        rules = map_ordered(learn, _distinct([columns[at] for at in used]))
        learned = dict(zip(used, rules, strict=True))
        _report_use(learned.values(), context)
        _report_gaps([columns[at] for at in used], learned.values(), context)
        blocks = {at: encode(columns[at], rule) for at, rule in learned.items()}
        order = sorted(used, key=lambda at: (_fingerprint(blocks[at]), columns[at].name))
        self.rules_: list[Rule] = [learned[at] | {"position": at} for at in order]
        self.width_, self.is_array_ = len(columns), is_array
        self.guessed_ = list(table.guessed)
        vectors = _join([blocks[at] for at in order], len(frame))
        if self.variance < 1:
            self.mean_, self.axes_ = _principal_axes(vectors, self.variance)
            context.note(f"PCA kept {len(self.axes_)} of {vectors.shape[1]} dimensions.")
        return self._project(vectors)

    def transform(self, items: Table | Vectors, context: Context) -> np.ndarray:
        frame = (table := _as_table(items)).frame
        columns = []
        for rule, at in zip(self.rules_, self._locate(frame, items), strict=True):
            # A guess that only sets a column's units is harmless until two files must agree.
            doubt = table.guessed.get(frame.columns[at])
            if doubt and rule["name"] not in self.guessed_:
                raise InputError(doubt)
            columns.append(Column.of(rule["name"], frame.iloc[:, at]).as_kind(rule["kind"]))
        _report_gaps(columns, self.rules_, context)
        blocks = [encode(*pair) for pair in zip(columns, self.rules_, strict=True)]
        return self._project(_join(blocks, len(frame)))

    def _locate(self, frame: pd.DataFrame, items: Table | Vectors) -> list[int]:
        """Where each fitted column is: by name, or by position if either side has no names."""
        if self.is_array_ or isinstance(items, Vectors):
            if frame.shape[1] != self.width_:
                raise InputError(
                    f"The model was fitted on {self.width_} columns, but the input has "
                    f"{frame.shape[1]}."
                )
            return [rule["position"] for rule in self.rules_]
        exact = {str(name): at for at, name in enumerate(frame)}
        loose = {Table.column_key(name): at for name, at in exact.items()}
        names = [rule["name"] for rule in self.rules_]
        if missing := [name for name in names if Table.column_key(name) not in loose]:
            raise InputError(
                f"The input lacks columns that the model uses: {_listed(sorted(missing))}. "
                f"It has: {_listed(list(exact))}."
            )
        return [exact.get(name, loose[Table.column_key(name)]) for name in names]

    def _project(self, vectors: np.ndarray) -> np.ndarray:
        if self.variance == 1:
            return vectors
        # Unlike BLAS, einsum sums every row in the same order, so equal rows stay equal.
        return rounded(np.einsum("nd,kd->nk", vectors - self.mean_, self.axes_))


def _as_table(items: Table | Vectors) -> Table:
    if isinstance(items, Table):
        return items
    names = [f"column_{at + 1}" for at in range(items.values.shape[1])]
    return Table(pd.DataFrame(items.values, columns=names, dtype=np.float64), chosen=True)


def _distinct(columns: list[Column]) -> list[Column]:
    """The columns, with one row for each set of equal rows."""
    if not columns:
        return []
    hashes = np.zeros(len(columns[0].values), np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(column.values))
    first = ~pd.Index(hashes).duplicated()
    return [column.take(first) for column in columns]


def _choose(columns: list[Column], chosen: bool, context: Context) -> list[int]:
    """The positions of the columns to use. `chosen` keeps all that vary."""
    distinct = _distinct(columns)
    reasons = list(map_ordered(lambda column: reason_to_drop(column, chosen), distinct))
    if all(reasons):
        # With nothing else to go by, a counter or a handful of repeated names is the data.
        reasons = [
            reason_to_drop(d, c.is_last_resort) for d, c in zip(distinct, columns, strict=True)
        ]
    dropped = defaultdict(list)
    for column, reason in zip(columns, reasons, strict=True):
        if reason:
            dropped[reason].append(column.name)
    summary = "; ".join(f"{_listed(names)} ({reason})" for reason, names in dropped.items())
    used = [at for at, reason in enumerate(reasons) if not reason]
    if not used and len(distinct[0].values) > 1:
        raise InputError(
            f"No column can be clustered by: {summary}. Add numbers, dates or categories."
        )
    if dropped:
        context.note(f"Columns left out: {summary}.")
    return used


def _report_use(rules: Iterable[Rule], context: Context) -> None:
    names = defaultdict(list)
    for rule in rules:
        names[rule["kind"]].append(rule["name"])
    for kind, found in names.items():
        context.note(f"Columns used as {kind}: {_listed(found)}.")


def _report_gaps(columns: list[Column], rules: Iterable[Rule], context: Context) -> None:
    filled: list[str] = []
    neutral: list[str] = []
    for column, rule in zip(columns, rules, strict=True):
        if count := np.count_nonzero(column.gaps(rule)):
            (neutral if "levels" in rule else filled).append(f"{column.name} ({count})")
    if filled:
        context.note(f"Blank or infinite cells got their column's median: {_listed(filled)}.")
    if neutral:
        context.note(f"Blank, rare or new categories count as neutral: {_listed(neutral)}.")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _fingerprint(block: np.ndarray) -> bytes:
    """Orders the output by content, since later stages draw random numbers per dimension."""
    return hashlib.sha256(np.unique(block[:, 0]).tobytes()).digest()


def _join(blocks: list[np.ndarray], rows: int) -> np.ndarray:
    return np.hstack(blocks) if blocks else np.zeros((rows, 1), np.float32)


def _principal_axes(vectors: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
    distinct = np.unique(vectors, axis=0).astype(np.float64)
    mean = distinct.mean(axis=0)
    centred = distinct - mean
    axes = principal_axes(centred, vectors.shape[1]).T
    explained = np.cumsum(np.square(np.einsum("nd,kd->nk", centred, axes)).sum(axis=0))
    return mean, axes[: np.searchsorted(explained, variance * explained[-1]) + 1]
