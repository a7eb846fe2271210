"""The layout's epochs in plain Python."""

import numpy as np

from clust.kernels.layout import require_valid

_MASK = 2**64 - 1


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
    count, new = len(positions), positions.astype(np.float64)
    for epoch in range(epochs):
        old, rate = new.copy(), 1 - epoch / epochs
        for item, point in enumerate(new):
            state = ((seed * epochs + epoch) * count + item) * 0x9E3779B97F4A7C15 & _MASK
            for edge in range(starts[item], starts[item + 1]):
                weight = float(weights[edge])
                if int((epoch + 1) * weight + 0.5) == int(epoch * weight + 0.5):
                    continue
                offset = point - old[targets[edge]]
                point -= rate * min(0.5, 2 / (1 + 2 * offset @ offset)) * offset
                for _ in range(2):
                    state = (state * 6364136223846793005 + 1442695040888963407) & _MASK
                    other = (state >> 32) * count >> 32
                    if other != item:
                        offset = point - old[other]
                        squared = offset @ offset
                        point += rate * repulsion / ((0.02 + squared) * (1 + 2 * squared)) * offset
    return (new.astype(np.float32),)
