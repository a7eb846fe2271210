"""One part of a rule: what it asks of a column, and how that reads."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from clust.analysis.segments.fields import Field, as_numbers

#: As a lower bound, it reads "over 0".
OVER_ZERO = math.ulp(0)
#: An upper bound on dates lies this far before a round moment.
_INSTANT = 0.0005


@dataclass(frozen=True, eq=False)
class Condition:
    field: Field
    #: Both ends count. With `low` above `high`, the range wraps around.
    low: float = -math.inf
    high: float = math.inf
    #: For categories, the positions of those that it asks for, or rules out.
    levels: Sequence[int] = ()
    is_negated: bool = False

    def in_sample(self) -> np.ndarray:
        if self.levels:
            return np.isin(self.field.values, self.levels, invert=self.is_negated)
        return self._within(self.field.values)

    def in_table(self, frame: pd.DataFrame) -> np.ndarray:
        cells = frame[self.field.name]
        if not self.levels:
            return self._within(as_numbers(cells))
        asked = pd.Series(self.categories, dtype=object)
        found = cells.isin(asked.dropna().tolist()) | (cells.isna() & asked.isna().any())
        return found.to_numpy(bool) != self.is_negated

    @property
    def categories(self) -> list[Any]:
        return [self.field.levels[at] for at in self.levels]

    def asks(self) -> str:
        """What follows the column's name."""
        if self.levels:
            return "is " + "not " * self.is_negated + either(map(category_text, self.categories))
        low, high = (
            value_text(self.field, end) if math.isfinite(end) else ""
            for end in (self.low, self.high)
        )
        if self.field.kind == "dates":
            above, below = low and f"from {low}", high and f"before {high}"
        elif self.low == self.high:
            return f"is {low}"
        elif low and high and self.low < self.high and self.low != OVER_ZERO:
            return f"{low} to {high}"
        else:
            above = "over 0" if self.low == OVER_ZERO else low and f"at least {low}"
            below = high and f"at most {high}"
        return (" or " if self.low > self.high else " and ").join(filter(None, [above, below]))

    def _within(self, values: np.ndarray) -> np.ndarray:
        above, below = values >= self.low, values <= self.high
        return above | below if self.low > self.high else above & below


def either(texts: Iterator[str]) -> str:
    *first, last = texts
    return f"{', '.join(first)} or {last}" if first else last


def category_text(level: Any) -> str:
    if pd.isna(level):
        return "blank"
    return f"{level:.0f}" if isinstance(level, float) else " ".join(str(level).split())


def value_text(field: Field, value: float) -> str:
    if field.kind == "dates":
        return str(np.datetime64(round(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
    if field.kind == "clock":
        minutes, seconds = divmod(round(value), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * bool(seconds)
    return format(value + 0.0, ",.15g" if abs(value) >= 10_000 else ".15g")


def round_bounds(field: Field, value: float, is_upper: bool) -> Iterator[float]:
    """Bounds around `value`, from the roundest to the nearest."""
    if field.kind == "dates":
        for unit in ("Y", "M", "D", "h", "m", "s"):
            start = np.datetime64(math.floor(value), "s").astype(f"M8[{unit}]")
            ends = (start + np.arange(2)).astype("M8[s]").astype(float)
            yield from (ends - _INSTANT * is_upper).tolist()
        return
    if field.kind == "clock":
        steps: Sequence[float] = (3600, 900, 60, 1)
    else:
        yield 0.0
        if not is_upper and np.nanmin(field.values) == 0:
            yield OVER_ZERO
        top = math.floor(math.log10(abs(value) or 1))
        steps = [share * 10.0 ** (top - digit) for digit in range(12) for share in (5, 1)]
    for step in steps:
        ends = math.floor(value / step), math.ceil(value / step)
        yield from (float(f"{end * step:.13g}") for end in ends)
