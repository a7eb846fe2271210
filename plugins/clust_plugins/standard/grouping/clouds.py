"""Decides whether the data has no groups: one Gaussian, or columns that ignore each other."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from clust import Space
from clust.algorithms.separate_groups import is_mostly_apart
from clust.algorithms.working_space import denoised, working_space
from clust.kernels import knn_graph
from clust.linalg import row_lengths, spaced_rows
from clust.threads import serial_blas

#: Up to this many far-off items are outliers, and not a sign of another group.
_STRAYS = 4
_FEW, _LEADING, _SHAPELY = 60, 16, 5
_SIMULATIONS = 24
#: Of two independent columns one may hold the groups. Among more, it must show a gap.
_POROUS_IN_PLANE, _POROUS = 0.3, 0.1


def is_one_cloud(space: Space, porosity: Callable[[], float]) -> bool:
    """`porosity` gives that of the best clusters that can be found."""
    if is_mostly_apart(space):
        return False
    if _is_gaussian(working_space(space)):
        return True
    if denoised(space):
        return False
    most = _POROUS_IN_PLANE if space.values.shape[1] <= 2 else _POROUS
    return _are_independent(space.values) and porosity() > most


def _are_independent(values: np.ndarray) -> bool:
    """Whether no two columns go together by more than chance would have them."""
    rows = spaced_rows(values, 2000)
    # Most inputs fail on their first few columns.
    first = _ranks(rows[:, :_LEADING])
    if not _are_uncorrelated(first) or not _are_uncorrelated(_ranks(spaced_rows(rows.T, 1000).T)):
        return False
    # In a plane or little more, shapes such as rings are uncorrelated yet far from independent.
    return first.shape[1] > _SHAPELY or all(map(_fills_grid, combinations(first.T // 2, 2)))


def _ranks(rows: np.ndarray) -> np.ndarray:
    """From 0 to 16, for each column that varies."""
    steps = np.sort(rows, axis=0)[len(rows) * np.arange(16) // 16]
    ranks = np.sum([rows > step for step in steps], axis=0, dtype=np.float32)
    return ranks[:, ranks.any(axis=0)]


def _fills_grid(pair: tuple[np.ndarray, np.ndarray]) -> bool:
    """Pearson's test, at 5 deviations."""
    counts = np.histogram2d(*pair, bins=9, range=[(0, 9)] * 2)[0]
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (len(counts) - 1) * (counts.shape[1] - 1)
    return (
        freedom < 2
        or np.sum((counts - expected) ** 2 / expected) < freedom + 5 * (2 * freedom) ** 0.5
    )


def _are_uncorrelated(ranks: np.ndarray) -> bool:
    standard, count = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0), len(ranks)
    with serial_blas:
        scores = np.square(standard.T @ standard) / count
        # The columns of one category are never high together, which says nothing of groups.
        is_pair = np.triu(ranks.T @ ranks > 0, 1)
    if not (pairs := np.count_nonzero(is_pair)):
        return True
    highest, mean = scores[is_pair].max(), scores[is_pair].mean()
    return bool(highest < 3 * np.log(pairs) + 14 and mean < 1.1 + 6 * np.sqrt(2 / pairs))


def _is_gaussian(space: Space) -> bool:
    """Whatever a Gaussian's shape, its whitened principal components are a random frame.

    Their moments expose most departures at once. Small samples need more, so they are then
    compared with simulated frames.
    """
    rows = spaced_rows(space.vectors[:, : 4 * _LEADING], 200_000).astype(np.float64)
    is_stray = _strays(rows)
    if (~is_stray).sum() < 4 or not rows[~is_stray].std(axis=0).any():
        return True
    if space.distance == "cosine" and len(rows) < _FEW and not is_stray.any():
        # So few embeddings fit some Gaussian, whatever they show: only a round one counts.
        variances, width = rows.var(axis=0), len(space.projection.mean)
        if variances[0] > 1.3 * (len(rows) ** -0.5 + width**-0.5) ** 2 * variances.sum():
            return False
    with serial_blas:
        frame = _whitened(rows[~is_stray])[:, : min(_LEADING, (~is_stray).sum() // 3)]
        return not (_has_odd_moments(frame) or _is_lumpy(spaced_rows(frame, 400)))


def _strays(rows: np.ndarray) -> np.ndarray:
    """A few far-off rows, unless they keep together as a group of their own."""
    offsets = rows - np.median(spaced_rows(rows, 1000), axis=0)
    radii = row_lengths(offsets)
    is_far = radii > 8 * np.median(radii)
    if not 1 < is_far.sum() <= _STRAYS:
        return is_far & (is_far.sum() == 1)
    spread = row_lengths(offsets[is_far] - offsets[is_far].mean(axis=0))
    return is_far & (spread.max() > radii[is_far].min() / 4)


def _whitened(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    real = variances > 1e-10 * variances[-1]
    return (rows @ (axes[:, real][:, -_LEADING:] / np.sqrt(variances[real][-_LEADING:])))[:, ::-1]


def _has_odd_moments(frame: np.ndarray) -> bool:
    """Mardia's skewness, and each axis's kurtosis, far beyond chance and not negligible."""
    count, width = frame.shape
    skewness = sum(np.sum(((frame * axis[:, None]).T @ frame / count) ** 2) for axis in frame.T)
    terms = width * (width + 1) * (width + 2) / 6
    kurtosis = np.mean(np.square(frame * frame), axis=0) - 3
    error = np.sqrt(24 / count)
    return bool(
        skewness > 6 * (terms + 6 * np.sqrt(2 * terms) + 10) / count + 0.05
        or kurtosis.min(initial=0) < -max(0.5, 4 * error)
        or kurtosis.max(initial=0) > max(0.5, 12 * error)
    )


def _is_lumpy(frame: np.ndarray) -> bool:
    """Whether the first axis splits in two, or neighbours crowd in the first 1, 2, 4 or more."""
    rng = np.random.default_rng(0)

    def is_low(statistic: Callable[[np.ndarray], float], width: int) -> bool:
        chance = [statistic(rng.standard_normal((len(frame), width))) for _ in range(_SIMULATIONS)]
        return statistic(frame[:, :width]) < np.mean(chance) - 4.5 * np.std(chance)

    widths = sorted({min(2**power, frame.shape[1]) for power in range(5)})
    return is_low(_left_by_split, 1) or any(is_low(_spacing, width) for width in widths)


def _left_by_split(rows: np.ndarray) -> float:
    """The log share of the first column's variance that its best split leaves."""
    values, below = np.sort(_whitened(rows)[:, 0]), np.arange(1, len(rows))
    explained = np.cumsum(values)[:-1] ** 2 / (below * below[::-1])
    return float(np.log(max(1 - explained.max(), 1e-9)))


def _spacing(rows: np.ndarray) -> float:
    k = min(max(len(rows) // 8, 3), len(rows) // 3, 10)
    distances = knn_graph(_whitened(rows), k, metric="euclidean")[1]
    return float(np.log(distances[:, -1] + 1e-9).mean())
