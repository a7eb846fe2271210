"""One Numba pass over the rows, in blocks whose size depends on the shapes alone."""

from functools import partial

import numpy as np

from clust.kernels.arrays import not_finite, require_range
from clust.kernels.jit import jit
from clust.threads import map_blocks

_LEAST_VALUES_PER_BLOCK = 1 << 20
_MOST_BLOCKS = 32
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@jit(fastmath={"reassoc", "contract"})
def _pull(
    x: np.ndarray,
    labels: np.ndarray,
    centers: np.ndarray,
    gradient: np.ndarray,
    start: int,
    stop: int,
) -> np.ndarray:
    """Fill `gradient`; give each centre's summed offsets, then its count and summed squares.

    A label out of range makes them NaN.
    """
    width = x.shape[1]
    sums = np.zeros((len(centers), width + 2))
    share = np.float32(1 / len(x))
    for row in range(start, stop):
        label = labels[row]
        if not 0 <= label < len(centers):
            sums[:] = np.nan
            break
        values, center, out, total = x[row], centers[label], gradient[row], sums[label]
        squares = 0.0
        for column in range(width):
            offset = values[column] - center[column]
            out[column] = offset * share
            total[column] += offset
            squares += np.float64(offset) * offset
        total[width] += 1
        total[width + 1] += squares
    return sums


@jit
def _move(sums: np.ndarray, centers: np.ndarray, rate: float, moved: np.ndarray) -> float:
    """Fill `moved`, and give the summed squares: NaN if a centre is not finite."""
    width = centers.shape[1]
    finite = True
    for label in range(len(centers)):
        step = rate / (1 + sums[label, width])
        for column in range(width):
            moved[label, column] = centers[label, column] + step * sums[label, column]
            finite &= np.isfinite(centers[label, column])
    return sums[:, width + 1].sum() if finite else np.nan


@jit
def _pull_and_move(
    x: np.ndarray,
    labels: np.ndarray,
    centers: np.ndarray,
    rate: float,
    gradient: np.ndarray,
    moved: np.ndarray,
) -> float:
    """One block in one call: for a batch, the calls take as long as the work."""
    return _move(_pull(x, labels, centers, gradient, 0, len(x)), centers, rate, moved)


def update(
    x: np.ndarray, labels: np.ndarray, centers: np.ndarray, *, rate: float
) -> tuple[np.float32, np.ndarray, np.ndarray]:
    rows, width = x.shape
    gradient, moved = np.empty(x.shape, np.float32), np.empty(centers.shape, np.float32)
    if x.size <= _LEAST_VALUES_PER_BLOCK:
        squares = _pull_and_move(x, labels, centers, rate, gradient, moved)
    else:
        # Each block has sums of its own, which must stay small beside its rows.
        block = max(_LEAST_VALUES_PER_BLOCK // width, 16 * len(centers), rows // _MOST_BLOCKS + 1)
        sums, *others = map_blocks(partial(_pull, x, labels, centers, gradient), rows, block)
        with np.errstate(invalid="ignore"):
            for other in others:
                sums += other
        squares = _move(sums, centers, rate, moved)
    loss = 0.5 * squares / rows
    if not loss <= _FLOAT32_MAX:
        require_range("labels", labels, len(centers))
        raise not_finite("x or centers")
    return np.float32(loss), gradient, moved
