"""The `table` encoder: chooses a table's columns and brings them to one scale."""

from __future__ import annotations

import hashlib
from typing import Literal

import numpy as np
import pandas as pd

from clust import Context, Encoder, InputError, Table, Vectors, option
from clust.errors import listed
from clust.linalg import principal_axes
from clust_plugins.standard.encoders.tables import notes
from clust_plugins.standard.encoders.tables.choosing import choose
from clust_plugins.standard.encoders.tables.column import Column, Rule, distinct_rows, rounded
from clust_plugins.standard.encoders.tables.parts import encode, learn, members, plan_parts
from clust_plugins.standard.encoders.tables.weights import weigh


class TableEncoder(Encoder):
    """Brings numbers, dates, categories and vectors to one scale, as an analyst would.

    Every statistic comes from the distinct rows in an order that their content decides, so copies
    of rows, the order of rows or columns, and a column's units leave the output as it is.
    """

    accepts = ("table", "vectors")

    treatment: Literal["auto", "plain"] = option(
        "auto", "plain only standardises: no logarithms, orders, circles or weights of its own"
    )
    variance: float = option(
        1.0, "Share of the variance to keep; below 1, PCA drops the rest", low=0.01, high=1.0
    )

    @property
    def distance(self) -> Literal["cosine", "euclidean"]:  # type: ignore[override]
        """Where a vector is all that counts, it is compared as embeddings are."""
        counting = [rule for rule in getattr(self, "rules_", ()) if not rule.get("idle")]
        return "cosine" if [rule.get("form") for rule in counting] == ["vector"] else "euclidean"

    def fit_transform(self, items: Table | Vectors, context: Context) -> np.ndarray:
        frame, is_auto = (table := _as_table(items)).frame, self.treatment == "auto"
        self.is_array_ = isinstance(items, Vectors)
        readers = {name: context.build("encoder", "text") for name in table.texts}
        columns = [_column(str(name), cells, readers, context) for name, cells in frame.items()]
        self.texts_ = {name: reader.learned() for name, reader in readers.items()}
        # What the user picked or declared is neither left out nor turned down.
        fixed = {*table.types, *(map(str, frame) if table.chosen else ())}
        chosen = {*map(str, frame)} if self.is_array_ else fixed | _in_vectors(table)
        used = choose(columns, chosen, context)
        distinct = {column.name: column for column in distinct_rows(used)}
        rules = plan_parts(columns, distinct, table, is_auto)
        rules = learn(rules, distinct, is_auto)
        rules = weigh(rules, distinct, table, fixed, is_auto)
        whole = {column.name: column for column in used}
        notes.on_use(rules, context)
        notes.on_gaps(rules, whole, context)
        blocks = encode(rules, whole)
        order = sorted(range(len(rules)), key=lambda at: (_mark(blocks[at]), rules[at]["name"]))
        self.rules_: list[Rule] = [rules[at] for at in order]
        self.width_, self.guessed_ = len(columns), list(table.guessed)
        vectors = _join([blocks[at] for at in order], len(frame))
        if self.variance < 1:
            self.mean_, self.axes_ = _principal_axes(vectors, self.variance)
            context.note(f"PCA kept {len(self.axes_)} of {vectors.shape[1]} dimensions.")
        return self._project(vectors)

    def transform(self, items: Table | Vectors, context: Context) -> np.ndarray:
        frame = (table := _as_table(items)).frame
        needed = [member for rule in self.rules_ for member in members(rule)]
        given, columns = list(frame.items()), {}
        readers = {
            member["name"]: context.build("encoder", "text").restore(self.texts_[member["name"]])
            for member in needed
            if member["kind"] == "text"
        }
        for member, at in zip(needed, self._locate(needed, frame, items), strict=True):
            name, kind, (spelled, cells) = member["name"], member["kind"], given[at]
            # A guess that only sets a column's units is harmless until two files must agree.
            if (doubt := table.guessed.get(spelled)) and name not in self.guessed_:
                raise InputError(doubt)
            columns[name] = _column(name, cells, readers, context).as_kind(kind)
        notes.on_gaps(self.rules_, columns, context)
        return self._project(_join(encode(self.rules_, columns), len(frame)))

    def used_columns(self) -> dict[str, bool]:
        return {part["name"]: "idle" not in rule for rule in self.rules_ for part in members(rule)}

    def _locate(self, needed: list[Rule], frame: pd.DataFrame, items: Table | Vectors) -> list[int]:
        """Where each fitted column is: by name, or by position if either side has no names."""
        if self.is_array_ or isinstance(items, Vectors):
            if frame.shape[1] != self.width_:
                raise InputError(
                    f"The model was fitted on {self.width_} columns, but the input has "
                    f"{frame.shape[1]}."
                )
            return [rule["position"] for rule in needed]
        found = items.find_columns(names := [rule["name"] for rule in needed])
        if missing := set(names).difference(found):
            raise InputError(
                f"The input lacks columns that the model uses: {listed(sorted(missing))}. "
                f"It has: {listed([*map(str, frame)])}."
            )
        return frame.columns.get_indexer([*found.values()]).tolist()

    def _project(self, vectors: np.ndarray) -> np.ndarray:
        if self.variance == 1:
            return vectors
        # Unlike BLAS, einsum sums every row in the same order, so equal rows stay equal.
        return rounded(np.einsum("nd,kd->nk", vectors - self.mean_, self.axes_))


def _column(name: str, cells: pd.Series, readers: dict[str, Encoder], context: Context) -> Column:
    """`readers` holds a `text` encoder for each column of text."""
    if name in readers:
        return Column.of_text(name, cells, readers[name], context)
    return Column.of(name, cells)


def _as_table(items: Table | Vectors) -> Table:
    if isinstance(items, Table):
        return items
    names = [f"column_{at + 1}" for at in range(items.values.shape[1])]
    return Table(pd.DataFrame(items.values, columns=names, dtype=np.float64))


def _in_vectors(table: Table) -> set[str]:
    return {name for names in table.vectors().values() for name in names}


def _mark(block: np.ndarray) -> bytes:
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
