"""What reading an input gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

    from clust.api.items import Items


@dataclass(frozen=True, eq=False)
class Dataset:
    """The items of an input, and what is known about them."""

    items: Items
    #: For each item, its path relative to the input, or its row number from 0.
    names: Sequence[str]
    #: For each item, its position in `class_names`, or -1 where the label is missing.
    truth: np.ndarray | None = None
    class_names: Sequence[str] = ()
    #: (item, reason) for what was passed over while listing.
    skipped: list[tuple[str, str]] = field(default_factory=list)
    #: Sentences for the summary.
    notes: list[str] = field(default_factory=list)
    path: Path | None = None
    load_original: Callable[[], pd.DataFrame] | None = field(default=None, repr=False)
    #: Where each item stands in `original`, if a run passed over some of its rows.
    kept: np.ndarray | None = None

    @cached_property
    def original(self) -> pd.DataFrame | None:
        """For a table, every column's cells as they were given, one row per item."""
        return self.load_original() if self.load_original else None


class RowNumbers(Sequence[str]):
    """The names "0", "1" and so on, made only when asked for."""

    def __init__(self, count: int) -> None:
        self._rows = range(count)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[str]:
        return map(str, self._rows)

    def __getitem__(self, at: Any) -> Any:
        return list(map(str, self._rows[at])) if isinstance(at, slice) else str(self._rows[at])


def label_codes(values: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """`Dataset.truth` and `Dataset.class_names` for these labels."""
    classes, codes = np.unique(values[~missing], return_inverse=True)
    truth = np.full(len(values), -1, dtype=np.int64)
    truth[~missing] = codes
    names = [str(name) for name in classes.tolist()]
    return truth, [name.removesuffix(".0") for name in names] if values.dtype.kind == "f" else names
