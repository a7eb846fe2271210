"""The layout's epochs in Numba."""

from functools import partial

import numpy as np

from clust.kernels.jit import jit
from clust.kernels.layout import first_draw, require_valid
from clust.threads import map_blocks

_BLOCK = 2500


def run(
    positions: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    *,
    epochs: int,
    repulsion: float,
    seed: int,
) -> tuple[np.ndarray]:
    require_valid(positions, starts, targets, weights)
    old, new = positions.copy(), np.empty_like(positions)
    for epoch in range(epochs):
        rate = 1 - epoch / epochs
        stream = np.uint64(first_draw(seed, epochs, epoch, len(old)) % 2**64)
        move = partial(_move, old, new, starts, targets, weights, epoch, rate, repulsion, stream)
        map_blocks(move, len(old), _BLOCK)
        old, new = new, old
    return (old,)


@jit(fastmath=True)
def _move(
    old: np.ndarray,
    new: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    epoch: int,
    rate: float,
    repulsion: float,
    stream: np.uint64,
    first: int,
    stop: int,
) -> None:
    count, width = old.shape
    point = np.empty(width, np.float32)
    for item in range(first, stop):
        for column in range(width):
            point[column] = old[item, column]
        state = (stream + np.uint64(item)) * np.uint64(0x9E3779B97F4A7C15)
        for edge in range(starts[item], starts[item + 1]):
            weight = np.float64(weights[edge])
            if int((epoch + 1) * weight + 0.5) == int(epoch * weight + 0.5):
                continue
            other = np.int64(targets[edge])
            for force in range(3):
                if force:
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    other = np.int64((state >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))
                    if other == item:
                        continue
                squared = np.float32(0)
                for column in range(width):
                    squared += (point[column] - old[other, column]) ** 2
                if force:
                    step = np.float32(rate * repulsion / ((0.02 + squared) * (1 + 2 * squared)))
                else:
                    step = np.float32(-rate * np.minimum(0.5, 2 / (1 + 2 * squared)))
                for column in range(width):
                    point[column] += step * (point[column] - old[other, column])
        for column in range(width):
            new[item, column] = point[column]
