"""Weighted neighbour graphs, and averaging over them."""

import numpy as np
from scipy import sparse

from clust.linalg import map_rows
from clust.partitions import neighbor_graph
from clust.vectors.space import Space


def usual_neighbors(n_items: int) -> int:
    """Small inputs have small groups, which a wide neighbourhood would reach past."""
    return max(1, min(15 if n_items > 1000 else 10, n_items // 4))


def fuzzy_weights(distances: np.ndarray) -> np.ndarray:
    """UMAP's weights (McInnes et al., 2018) for neighbours at `distances` (N, k), nearest first.

    They fall from 1 at the nearest neighbour, at a rate that makes each row sum to log2(k + 1).
    """
    return map_rows(_fuzzy_weights, distances)


def _fuzzy_weights(distances: np.ndarray) -> np.ndarray:
    excess = distances**2 - distances[:, :1] ** 2
    excess = np.ascontiguousarray(excess.T) / np.maximum(excess[:, -1], 1e-30)
    target, rate = np.float32(np.log2(len(excess) + 1)), np.zeros(len(distances), np.float32)
    # Newton's method on the log of the sum, which is convex, so it never overshoots from 0.
    for _ in range(6):
        weights = np.exp(-rate * excess)
        total, slope = weights.sum(axis=0), (weights * excess).sum(axis=0)
        rate = np.minimum(rate + np.log(total / target) * total / np.maximum(slope, 1e-12), 60)
    return np.exp(-rate * excess).T


def one_way_graph(neighbors: np.ndarray, distances: np.ndarray) -> sparse.csr_array:
    return neighbor_graph(neighbors, fuzzy_weights(distances))


def fuzzy_graph(space: Space, k: int | None = None) -> sparse.csr_array:
    """The symmetric (N, N) graph of each row's `k` nearest, built once for each space."""
    k = min(k or usual_neighbors(len(space)), len(space) - 1)

    def build() -> sparse.csr_array:
        one_way = one_way_graph(*space.neighbors(k))
        back = one_way.T.tocsr()
        return sparse.csr_array(one_way + back - one_way * back)

    return space.shared(("fuzzy graph", k), build)


def average_over(graph: sparse.csr_array, values: np.ndarray, times: int = 1) -> np.ndarray:
    """Replace each row by the weighted mean of its neighbours, `times` times."""
    totals = graph.sum(axis=1)[:, None]
    for _ in range(times):
        values = (graph @ values) / totals
    return values
