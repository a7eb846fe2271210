"""The inner loop of the graph layout."""

import numpy as np

from clust.kernels.arrays import (
    Array,
    floats,
    integers,
    require_finite,
    require_range,
    require_shape,
)
from clust.kernels.dispatch import Backend, Kernel


def _cost(positions: Array, *graph: Array, epochs: int, **_: object) -> tuple[float, int]:
    seconds = 5e-10 * (positions.shape[1] + 16) * len(graph[1]) * epochs
    return seconds, 2 * positions.nbytes + sum(part.nbytes for part in graph)


KERNEL = Kernel("layout", __name__, cpu="c++", cost=_cost)


def require_valid(
    positions: np.ndarray, starts: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> None:
    require_range("starts", starts, len(targets) + 1)
    require_range("targets", targets, len(positions))
    require_finite("positions or weights", positions, weights)


def first_draw(seed: int, epochs: int, epoch: int, count: int) -> int:
    """What the generator of an epoch's first point starts from, as a signed 64-bit number."""
    return ((int(seed) * epochs + epoch) * count + 2**63) % 2**64 - 2**63


def layout_epochs(
    positions: Array,
    starts: Array,
    targets: Array,
    weights: Array,
    *,
    epochs: int = 100,
    repulsion: float = 1.0,
    seed: int = 0,
    backend: Backend = "auto",
) -> Array:
    """Pull points along their edges and push them from random others, at a falling rate.

    An edge of weight w acts in a share w of the epochs, each time with two pushes. Within an epoch
    every point sees the others where the last epoch left them, and its random draws depend only
    on `seed`, the epoch and the point, so the result is the same on any number of threads.

    Parameters
    ----------
    positions : array or tensor of shape (N, d)
    starts, targets, weights
        The graph in compressed sparse rows; weights from 0 to 1.

    Returns
    -------
    float32 of shape (N, d)
    """
    positions, weights = floats("positions", positions, 2), floats("weights", weights, 1)
    starts, targets = integers("starts", starts, 1, wide=True), integers("targets", targets, 1)
    require_shape("starts", starts, (len(positions) + 1,), "positions")
    require_shape("weights", weights, (len(targets),), "targets")
    arrays = positions, starts, targets, weights
    return KERNEL.run("run", backend, *arrays, epochs=epochs, repulsion=repulsion, seed=seed)[0]
