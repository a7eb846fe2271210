"""The columns that can describe a cluster, on a sample that holds enough of every cluster."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from clust.linalg import spaced_rows

#: Of more columns of numbers than this, those that differ most between clusters are taken.
MOST_NUMBERS = 60
_ROWS, _FEWEST_ROWS, _MOST_CELLS = 6000, 30, 4_000_000


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    kind: Literal["numbers", "dates", "clock", "categories"]
    #: For each row of the sample, a number (NaN for a blank) or a position in `levels`.
    values: np.ndarray
    #: The commonest first. Numbers with just two values are categories too.
    levels: Sequence[Any] = ()

    @cached_property
    def words(self) -> str:
        """``MonthlyCharges`` and ``monthly_charges ($)`` as "monthly charges". Acronyms stay."""
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_|\s[(\[][^()]*[)\]]$", " ", self.name).split()
        return " ".join(word.lower() if word.istitle() else word for word in spaced) or self.name


@dataclass(frozen=True, eq=False)
class Sample:
    #: Rising positions in the table; for each, its cluster and how many rows it stands for.
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, clusters: Sequence[np.ndarray], size: int = _ROWS) -> Sample:
        sizes = np.array([len(members) for members in clusters])
        most = size if sizes.sum() <= size else max(_FEWEST_ROWS, size // len(clusters))
        # Evenly spaced rows could fall in step with a pattern in the file.
        rng = np.random.default_rng(0)
        taken = [m if len(m) <= most else rng.choice(m, most, replace=False) for m in clusters]
        counts = np.minimum(sizes, most)
        order = np.argsort(rows := np.concatenate(taken))
        labels = np.repeat(np.arange(len(taken)), counts)[order]
        return cls(rows[order], labels, (sizes / counts)[labels])

    def among(self, members: np.ndarray) -> np.ndarray:
        """For each row, whether these rising positions hold it."""
        return members[np.searchsorted(members, self.rows).clip(max=len(members) - 1)] == self.rows


def fields_of(
    frame: pd.DataFrame, clusters: Sequence[np.ndarray], sample: Sample, clocks: Collection[str]
) -> list[Field]:
    """Without names, notes, serial numbers and constants. `clocks` hold seconds of the day."""
    part = frame.iloc[:, _telling(frame, clusters)].iloc[sample.rows]
    found = (_field(str(name), cells, name in clocks) for name, cells in part.items())
    return [field for field in found if field]


def as_numbers(cells: pd.Series) -> np.ndarray:
    """Dates as seconds since 1970; NaN for what is blank or infinite."""
    if cells.dtype.kind == "M":
        return (cells.to_numpy("datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "s")
    values = cells.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.abs(values) < 1e150, values, np.nan)


def _field(name: str, cells: pd.Series, is_clock: bool) -> Field | None:
    if cells.dtype.kind in "iufM":
        values = as_numbers(cells)
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) < 2:
            return None
        if cells.dtype.kind == "M" or is_clock:
            return Field(name, "clock" if is_clock else "dates", values)
        is_whole = not (distinct % 1).any()
        if is_whole and 30 <= len(distinct) == len(values) == np.ptp(distinct) + 1:
            return None
        if len(distinct) > 2 or not is_whole:
            return Field(name, "numbers", values)
    codes, levels = pd.factorize(cells, sort=True, use_na_sentinel=False)
    if len(levels) < 2 or len(levels) > max(2, len(cells) / 2):
        return None
    order = np.argsort(-np.bincount(codes), kind="stable")
    return Field(name, "categories", order.argsort()[codes], levels[order].tolist())


def _telling(frame: pd.DataFrame, clusters: Sequence[np.ndarray]) -> np.ndarray:
    """Positions of columns. In a wide table, the clusters take turns to pick their best."""
    is_number = np.array([kind.kind in "iuf" for kind in frame.dtypes], bool)
    if len(numbers := np.flatnonzero(is_number)) <= MOST_NUMBERS:
        return np.arange(frame.shape[1])
    most = max(10, _MOST_CELLS // len(numbers) // len(clusters))
    taken = [spaced_rows(members, most) for members in clusters[:MOST_NUMBERS]]
    part = frame.iloc[np.concatenate(taken), numbers].to_numpy(np.float64, na_value=np.nan)
    values = pd.DataFrame(np.where(np.abs(part) < 1e100, part, np.nan))
    means = values.groupby(np.repeat(np.arange(len(taken)), list(map(len, taken)))).mean()
    lean = ((means - values.mean()).abs() / values.std()).fillna(0).to_numpy()
    picks = pd.unique(np.argsort(-lean, kind="stable")[:, :MOST_NUMBERS].T.ravel())
    return np.union1d(np.flatnonzero(~is_number), numbers[picks[:MOST_NUMBERS]])
