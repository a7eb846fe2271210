"""Rows of numbers."""

import hashlib
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from clust.algorithms.counts import are_counts
from clust.api.items import Items
from clust.vectors.copies import Lookalikes


class Vectors(Items):
    """Finite numbers, one row per item. What `take` picks is copied only once it is read."""

    kind = "vectors"
    noun = "vector"
    can_be_shown = False
    exported_as = ".npy"

    def __init__(self, values: np.ndarray, rows: np.ndarray | None = None) -> None:
        self._source, self._rows = values, rows

    @cached_property
    def values(self) -> np.ndarray:
        return self._source if self._rows is None else self._source[self._rows]

    @classmethod
    def described(cls) -> str:
        return "an array of vectors"

    def __len__(self) -> int:
        return len(self._source if self._rows is None else self._rows)

    def take(self, rows: np.ndarray) -> Self:
        own = np.arange(len(self._source)) if self._rows is None else self._rows
        return type(self)(self._source, own[rows])

    def joined(self, others: Self) -> Self:
        return type(self)(np.concatenate([self.values, others.values]))

    def variety(self) -> str | None:
        rows = self.values[:: -(-len(self) // 500) or 1]
        if not rows.size or rows[0].min() < 0 or (rows[0] % 1).any():
            return None
        rows = rows.astype(np.float32)
        return "counts" if rows.min() >= 0 and not (rows % 1).any() and are_counts(rows) else None

    def digest(self, row: int) -> bytes:
        return hashlib.sha256(self.values[row].astype(np.float64)).digest()

    def content(self) -> list[Any]:
        return [self.values]

    def export(self, path: Path) -> None:
        with path.open("wb") as file:
            # Given the file itself, NumPy reports a full disk as a count of bytes, with no cause.
            np.save(SimpleNamespace(write=file.write), self.values)

    def originals(self, lookalikes: Lookalikes) -> np.ndarray:
        return lookalikes.beyond_chance()

    def __reduce__(self) -> tuple[type[Self], tuple[np.ndarray]]:
        return type(self), (self.values,)
