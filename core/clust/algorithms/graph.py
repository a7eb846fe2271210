"""Weighted neighbour graphs, and averaging over them."""

import numpy as np
from scipy import sparse

from clust.algorithms.separate_groups import is_leap
from clust.linalg import map_rows
from clust.partitions import neighbor_graph
from clust.vectors.space import Space


def usual_neighbors(n_items: int) -> int:
    """Small inputs have small groups, which a wide neighbourhood would reach past."""
    return max(1, min(15 if n_items > 1000 else 10, n_items // 4))


def fuzzy_weights(distances: np.ndarray, *, fixed_rate: bool = False) -> np.ndarray:
    """Weights for neighbours at `distances` (N, k), nearest first, which fall from 1.

    As in UMAP (McInnes et al., 2018), each row sums to log2(k + 1). The `fixed_rate` is gentler,
    and serves a new row's label and any row's confidence.
    """

    def weigh(distances: np.ndarray) -> np.ndarray:
        excess = np.ascontiguousarray((distances**2 - distances[:, :1] ** 2).T)
        if fixed_rate:
            return np.exp(-2 * excess / np.maximum(excess.mean(axis=0), 1e-30)).T
        excess /= np.maximum(excess[-1], 1e-30)
        return np.exp(-_rate_for_sum(excess, np.float32(np.log2(len(excess) + 1))) * excess).T

    return map_rows(weigh, distances)


def _rate_for_sum(excess: np.ndarray, target: np.float32) -> np.ndarray:
    """Newton's method on the log of the sum, which is convex, so it never overshoots from 0."""
    rate = np.zeros(excess.shape[1], np.float32)
    for _ in range(6):
        weights = np.exp(-rate * excess)
        total, slope = weights.sum(axis=0), (weights * excess).sum(axis=0)
        rate = np.minimum(rate + np.log(total / target) * total / np.maximum(slope, 1e-12), 60)
    return rate


def edge_weights(space: Space, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `k` nearest and their fuzzy weights, (N, k) each, found once for each space."""
    k = min(k or usual_neighbors(len(space)), len(space) - 1)

    def build() -> tuple[np.ndarray, np.ndarray]:
        neighbors, distances = space.neighbors(k)
        weights = fuzzy_weights(distances)
        weights[is_leap(neighbors, distances)] = 0
        return neighbors, weights

    return space.shared(("edge weights", k), build)


def fuzzy_graph(space: Space, k: int | None = None) -> sparse.csr_array:
    """The symmetric (N, N) graph of each row's `k` nearest, built once for each space."""
    k = min(k or usual_neighbors(len(space)), len(space) - 1)

    def build() -> sparse.csr_array:
        one_way = neighbor_graph(*edge_weights(space, k))
        back = one_way.T.tocsr()
        return sparse.csr_array(one_way + back - one_way * back)

    return space.shared(("fuzzy graph", k), build)


def average_over(graph: sparse.csr_array, values: np.ndarray, times: int = 1) -> np.ndarray:
    """Replace each row by the weighted mean of its neighbours, `times` times."""
    totals = graph.sum(axis=1)[:, None]
    for _ in range(times):
        values = (graph @ values) / totals
    return values
