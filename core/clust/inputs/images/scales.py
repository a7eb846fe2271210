"""Finds the values that stand for black and white among samples of more than 8 bits."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

_SAMPLED = 1 << 17
#: A picture this many times brighter than most of its like does not set their scale.
_BRIGHTER = 8
#: The shares of a scale below which a picture on it is black, or one shade.
_DARK, _FLAT = 1 / 15, 1 / 64


class Extent(NamedTuple):
    """The range of a picture's values, without hot pixels and marks for missing data."""

    low: float
    high: float
    #: Whether it shows more than noise.
    has_subject: bool

    @classmethod
    def of(cls, samples: np.ndarray, ends: tuple[float, float] | None = None) -> Extent:
        """Of finite samples shaped (rows, width, channels), drawn from some with these `ends`."""
        rows = samples[:: -(-samples.size // _SAMPLED)].astype(np.float64)
        ends = ends or (np.fmin.reduce(samples, None), np.fmax.reduce(samples, None))
        values = _distinct(np.append(rows, np.array(ends, np.float64)))
        if len(values) < 2:
            return cls(float(values.sum()), float(values.sum()), False)
        low, high = _without_strays(values, rows)
        shown = np.where((low <= rows) & (rows <= high), rows / (high - low), np.nan)
        steps = np.diff(shown, axis=1)
        steps, shown = steps[steps == steps], shown[shown == shown]
        # Neighbours in pure noise differ by twice its variance.
        return cls(low, high, bool(len(steps) and np.mean(steps**2) < 1.5 * shown.var()))


class Scale(NamedTuple):
    black: float
    white: float

    @classmethod
    def of_bits(cls, low: float, high: float) -> Scale:
        """From 0 to the top of the bits in use, so that a brighter file seldom changes it."""
        if low < 0:
            return cls(float(low), max(float(high), 0))
        if high < 32:
            return cls(0, max(float(high), 1))
        return cls(0, 2 ** max(8, int(high).bit_length()) - 1)

    @classmethod
    def around(cls, low: float, high: float) -> Scale:
        """`of_bits`, unless the values sit on an offset or are tiny."""
        scale = cls.of_bits(low, high)
        if low < high and (low > high / 2 or high < low / 2 or 0 < high < 1 / 8):
            return cls(low, high)
        return scale

    @classmethod
    def shared(cls, extents: Iterable[Extent]) -> Scale:
        """One for like pictures, so that a dark one stays darker than a bright one."""
        extents = list(extents)
        ends = np.array([e[:2] for e in [e for e in extents if e.has_subject] or extents])
        sizes = np.abs(ends).max(axis=1)
        usual = ends[sizes <= _BRIGHTER * np.quantile(sizes, 0.75, method="higher")]
        return cls.around(float(usual.min()), float(usual.max()))

    def suited_to(self, extent: Extent) -> Scale:
        """This scale, or the picture's own if this one would leave nothing of its subject."""
        (black, white), (low, high, has_subject) = self, extent
        shown = min(high, white) - max(low, black)
        is_lost = (
            shown < (high - low) / 4
            or shown < _FLAT * (white - black)
            or high - black < _DARK * (white - black)
        )
        return self.around(low, high) if has_subject and is_lost else self

    def to_8_bits(self, samples: np.ndarray) -> np.ndarray:
        # Float32 would round away small values on a large offset.
        is_far = abs(self.black) > 1000 * (self.white - self.black)
        number: Any = np.float64 if is_far else np.float32
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = samples.astype(number) - number(self.black)
            scaled *= number(255 / (self.white - self.black))
        return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values[np.isfinite(values)])


def _without_strays(values: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The ends of the run of distinct `values` that holds the picture, up to the first wide gap.

    A mark for missing data is one distinct value, however much it covers. A hot pixel has no
    neighbour like it.
    """
    left, right = rows[:, :-1], rows[:, 1:]
    upper, lower = _distinct(np.maximum(left, right)), _distinct(np.minimum(left, right))
    if min(len(upper), len(lower)) < 2:
        return float(values[0]), float(values[-1])
    count = max(len(upper), len(lower))
    trim = 0 if min(len(upper), len(lower)) < 5 else max(1, count // 50)
    ends = upper[min(trim, len(upper) // 3)], lower[-1 - min(trim, len(lower) // 3)]
    start, stop = np.searchsorted(values, sorted(ends))
    if start == stop:
        return float(values[0]), float(values[-1])
    # Among few values, wide gaps are usual.
    gaps = np.flatnonzero(np.diff(values) > (values[stop] - values[start]) * max(0.25, 32 / count))
    first = gaps[gaps < start].max(initial=-1) + 1
    return float(values[first]), float(values[gaps[gaps >= stop].min(initial=len(values) - 1)])
