"""Decides whether the data is a single group: whether it could be one Gaussian cloud."""

from collections.abc import Callable

import numpy as np

from clust import Space
from clust.kernels import knn_graph
from clust.linalg import row_lengths, spaced_rows
from clust.threads import serial_blas

#: Up to this many far-off items are outliers, and not a sign of another group.
_STRAYS = 4
_FEW, _LEADING = 60, 16
_SIMULATIONS = 24


def is_one_group(space: Space) -> bool:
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
