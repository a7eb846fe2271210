"""Lays a graph out in a few dimensions, so that linked items gather and the rest drift apart."""

import numpy as np
from scipy import sparse

from clust.algorithms.graph import average_over
from clust.kernels import layout_epochs
from clust.linalg import map_rows, principal_axes

#: The spread of the first dimension at the start; forces act over distances of about 1.
_START_SPREAD = 2.5


def layout(
    graph: sparse.csr_array,
    vectors: np.ndarray,
    width: int,
    rng: np.random.Generator,
    *,
    epochs: int = 100,
    repulsion: float = 1.0,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Positions (N, at most `width`), from `start` or the smoothed `vectors`' leading axes."""
    if start is None:
        start = first_positions(graph, vectors, width, rng)
    seed = int(rng.integers(2**31))
    edges = graph.indptr, graph.indices, graph.data
    return layout_epochs(start, *edges, epochs=epochs, repulsion=repulsion, seed=seed)


def first_positions(
    graph: sparse.csr_array, vectors: np.ndarray, width: int, rng: np.random.Generator
) -> np.ndarray:
    smooth = average_over(graph, np.ascontiguousarray(vectors[:, :64], np.float32), 4)
    smooth -= smooth.mean(axis=0)
    axes = principal_axes(smooth, width)
    start = map_rows(lambda rows: rows @ axes, smooth)
    start *= _START_SPREAD / (start[:, 0].std() or 1)
    # Averaging can put a whole clique on one spot, where no force has a direction.
    return start + rng.standard_normal(start.shape, np.float32) * 0.01
