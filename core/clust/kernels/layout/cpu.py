"""The C++ version; see csrc/cpu/layout.h."""

import numpy as np

from clust.kernels import _cpu
from clust.kernels.layout import first_draw, require_valid
from clust.threads import thread_count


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
    graph, draw = (starts, targets, weights), first_draw(seed, epochs, 0, len(positions)) % 2**64
    return (_cpu.layout(positions, *graph, epochs, repulsion, draw, thread_count()),)
