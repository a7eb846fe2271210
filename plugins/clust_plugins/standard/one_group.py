"""Decides whether the data is a single group: whether it could be one Gaussian cloud."""

import numpy as np

from clust.kernels import knn_graph
from clust.linalg import row_lengths, spaced_rows
from clust.threads import serial_blas

#: Up to this many far-off items are outliers, and not a sign of another group.
_STRAYS = 4
_LEADING = 16
_SIMULATIONS = 24


def is_one_group(vectors: np.ndarray) -> bool:
    """`vectors` have their widest directions first.

    Whatever a Gaussian's shape, its whitened principal components are a random orthonormal frame.
    Their moments expose most departures at once. Small samples need more, so their crowding is
    then compared with that of simulated frames.
    """
    rows = spaced_rows(vectors[:, : 4 * _LEADING], 200_000).astype(np.float64)
    radii = row_lengths(rows - np.median(spaced_rows(rows, 1000), axis=0))
    is_stray = radii > 8 * np.median(radii)
    if is_stray.sum() <= min(_STRAYS, len(rows) // 5):
        rows = rows[~is_stray]
    if len(rows) < 4:
        return True
    with serial_blas:
        frame = _whitened(rows)[:, : min(_LEADING, len(rows) // 3)]
        return not (_has_odd_moments(frame) or _is_crowded(spaced_rows(frame, 400)))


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


def _is_crowded(frame: np.ndarray) -> bool:
    """Whether neighbours lie closer than in a Gaussian, in the first 1, 2, 4 or more axes."""
    rng, k = np.random.default_rng(0), min(max(len(frame) // 8, 3), len(frame) // 3, 10)

    def spacing(rows: np.ndarray) -> float:
        distances = knn_graph(_whitened(rows), k, metric="euclidean")[1]
        return float(np.log(distances[:, -1] + 1e-9).mean())

    for width in sorted({min(2**power, frame.shape[1]) for power in range(5)} - {0}):
        chance = [spacing(rng.standard_normal((len(frame), width))) for _ in range(_SIMULATIONS)]
        if spacing(frame[:, :width]) < np.mean(chance) - 4.5 * np.std(chance):
            return True
    return False
