"""Whether columns repeat each other, and whether they show any sign of groups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from clust.linalg import cross_product

#: Between these squared correlations, two facts go from separate evidence to the same.
SAME = (0.995, 0.999)
#: Measurements that are only this alike are evidence of groups, but count as few columns at most.
ALIKE, MOST_ALIKE = (0.9, 0.97), 4
#: Two columns are related if chance explains it less than this, in deviations, and it matters.
CHANCE, LEAST_EFFECT = 2.0, 0.01
_VALLEY = 3.8
_BINS, _MOST_LEVELS = 5, 12
#: The pairs that are held at a time. Categories make many: each of their values is a column.
_PAIRS = 1 << 21


def repeats(facts: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many of the rising `owners` state each column of `facts`; and which share a fact."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    strips = _squared_correlations(facts)
    shared = np.vstack([np.maximum.reduceat(strip, starts, axis=1) for strip in strips])
    same, alike = (np.interp(shared, ends, (0, 1)) for ends in (SAME, ALIKE))
    is_two_valued = ((facts == facts.min(axis=0)) | (facts == facts.max(axis=0))).all(axis=0)
    counts = np.maximum(
        same.sum(axis=1), alike.sum(axis=1) / np.where(is_two_valued, 1, MOST_ALIKE)
    )
    return np.maximum(counts.round(1), 1), np.maximum.reduceat(same, starts) > 0.5


def _squared_correlations(columns: np.ndarray) -> Iterator[np.ndarray]:
    """Their matrix, some rows at a time."""
    centred = columns - columns.mean(axis=0)
    squares = np.einsum("nd,nd->d", centred, centred, dtype=np.float64)
    for own in _strips(len(squares), len(squares)):
        products = cross_product(centred[:, own], centred)
        yield products**2 / np.maximum(np.outer(squares[own], squares), 1e-24)


def _strips(count: int, pairs_each: int) -> Iterator[slice]:
    step = max(1, _PAIRS // pairs_each)
    return (slice(start, start + step) for start in range(0, count, step))


def quantile_bins(values: np.ndarray) -> np.ndarray:
    """Codes for about equally many values each; equal values share one."""
    count = _BINS if len(values) >= 150 else 3
    ordered = np.sort(values)
    middle = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    codes = middle * count // (2 * len(values))
    return np.unique(values if len(np.unique(ordered)) <= count else codes, return_inverse=True)[1]


def common_levels(codes: np.ndarray) -> np.ndarray:
    """The codes of categories, commonest first, with the rare and the blank as one."""
    return np.where(codes < 0, _MOST_LEVELS, np.minimum(codes, _MOST_LEVELS))


def related(codes: Sequence[np.ndarray], owners: np.ndarray, is_copy: np.ndarray) -> np.ndarray:
    """For each binned column, whether its bins go with those of another owner's (chi-squared).

    A pair that `is_copy` says the same thing twice, which is no sign of groups.
    """
    codes = [np.unique(column, return_inverse=True)[1] for column in codes]
    sizes, n = np.array([column.max() + 1 for column in codes]), len(codes[0])
    starts = np.cumsum(sizes) - sizes
    marks = np.zeros((n, sizes.sum()), np.float32)
    marks[np.arange(n)[:, None], np.transpose(codes) + starts] = 1
    totals = marks.sum(axis=0, dtype=np.float64)
    ratio = np.empty((len(codes), len(codes)))
    for own in _strips(len(codes), sizes.max() * sizes.sum()):
        bins = slice(first := starts[own][0], first + sizes[own].sum())
        observed = cross_product(marks[:, bins], marks)
        expected = np.outer(totals[bins], totals) / n
        # The likelihood ratio, which a chance meeting of two rare values does not blow up.
        terms = 2 * observed * np.log(np.maximum(observed, 0.5) / expected)
        ratio[own] = np.add.reduceat(np.add.reduceat(terms, starts[own] - first), starts, 1).clip(0)
    freedom = np.maximum(np.outer(sizes - 1, sizes - 1), 1)
    # Wilson and Hilferty's normal form of chi-squared.
    deviations = (np.cbrt(ratio / freedom) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom))
    needed = np.sqrt(CHANCE**2 + 2 * np.log(len(codes) ** 2 / 2))
    is_related = (deviations > needed) & (ratio - freedom > 2 * LEAST_EFFECT * n)
    # A steady trend shows in fewer rows than that needs. Rare values would fake one.
    trend = np.vstack([*_squared_correlations(np.transpose(codes).astype(np.float32))])
    is_spread = n - np.maximum.reduceat(totals, starts) >= n / 10
    is_related |= (trend > max(needed**2 / n, 2 * LEAST_EFFECT)) & np.outer(is_spread, is_spread)
    return np.logical_or.reduce(is_related & (owners[:, None] != owners) & ~is_copy, axis=1)


def has_valley(values: np.ndarray) -> bool:
    """Whether the values thin out between two peaks, by more than chance would have it."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3:
        return False
    # Each value covers the usual step, so that whole numbers leave no gaps between them.
    gaps = np.diff(distinct)
    reach = np.minimum(np.quantile(gaps, 0.5, method="lower"), gaps) / 2
    knots = np.column_stack([distinct - np.r_[reach[0], reach], distinct + np.r_[reach, reach[-1]]])
    below = np.column_stack([np.cumsum(counts) - counts, np.cumsum(counts)])
    for bins in (5, 10, 20, 40):
        edges = np.linspace(knots[0, 0], knots[-1, 1], 3 * bins + 1)
        upto = np.interp(edges, knots.ravel(), below.ravel())
        heights = upto[3:] - upto[:-3] + 1e-9
        peaks = np.minimum(
            np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]
        )
        even = (peaks + heights) / 2
        surprise = 2 * (peaks * np.log(peaks / even) + heights * np.log(heights / even))
        if ((surprise > _VALLEY**2) & (heights < 0.75 * peaks)).any():
            return True
    return False
