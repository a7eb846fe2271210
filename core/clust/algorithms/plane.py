"""Lays a graph out in a plane, as UMAP's optimiser does (McInnes, Healy and Melville, 2018).

The layout kernel moves each point by itself, so that it can run in parallel. A plane has too
little room for that: neighbouring groups stay merged. Here an edge moves both of its ends at
once, which parts them, and needs a single thread.
"""

import numpy as np
from scipy import sparse

from clust.kernels.jit import jit

_PULL, _PUSH, _SOFTENING = 4, 4, 0.05


def plane_layout(
    graph: sparse.csr_array,
    start: np.ndarray,
    rng: np.random.Generator,
    *,
    epochs: int,
    repulsion: float = 1.0,
) -> np.ndarray:
    """The positions (N, 2) that `start` settles into. The graph's weights go from 0 to 1."""
    points, weights = np.array(start, np.float32, order="C"), graph.data.astype(np.float32)
    edges = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), weights
    for epoch, state in enumerate(rng.integers(2**63, size=epochs, dtype=np.uint64)):
        rate = 1 - epoch / epochs
        _pass(points, *edges, epoch, rate * _PULL, rate * _PUSH * repulsion, state)
    return points


@jit(fastmath=True)
def _pass(
    points: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    epoch: int,
    pull: float,
    push: float,
    state: np.uint64,
) -> None:
    """An edge of weight w acts in a share w of the passes, each time with two random pushes."""
    count = np.uint64(len(points))
    for item in range(len(points)):
        x, y = points[item, 0], points[item, 1]
        for edge in range(starts[item], starts[item + 1]):
            if int((epoch + 1) * weights[edge] + 0.5) == int(epoch * weights[edge] + 0.5):
                continue
            other = targets[edge]
            dx, dy = x - points[other, 0], y - points[other, 1]
            step = pull / (1 + 2 * (dx * dx + dy * dy))
            points[other, 0] += step * dx
            points[other, 1] += step * dy
            x, y = x - step * dx, y - step * dy
            pushed_x, pushed_y = x, y
            for _ in range(2):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                drawn = (state >> np.uint64(32)) * count >> np.uint64(32)
                dx, dy = x - points[drawn, 0], y - points[drawn, 1]
                squared = dx * dx + dy * dy
                step = push / ((_SOFTENING + squared) * (1 + 2 * squared))
                pushed_x, pushed_y = pushed_x + step * dx, pushed_y + step * dy
            x, y = pushed_x, pushed_y
        points[item, 0], points[item, 1] = x, y
