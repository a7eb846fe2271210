"""Merge trees over micro-clusters, from which every K is a cheap cut."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from clust.algorithms.kmeans import kmeans
from clust.kernels.jit import jit
from clust.partitions import absorb, cluster_means, compact, membership


@dataclass(frozen=True, eq=False)
class Leaves:
    """Micro-clusters, with all that merging them needs."""

    #: For each item, its leaf.
    of_item: np.ndarray
    sizes: np.ndarray
    centers: np.ndarray
    #: (M, M): the squared distances between centres, and the graph's weight between leaves.
    gaps: np.ndarray
    links: np.ndarray

    @classmethod
    def fit(
        cls, vectors: np.ndarray, graph: sparse.csr_array, count: int, rng: np.random.Generator
    ) -> Leaves:
        if count < len(vectors):
            # The best of several draws seldom misses a small tight group, but costs as many passes.
            trials = 3 if len(vectors) <= 50_000 else 1
            of_item = kmeans(vectors, count, rng, max_iter=3, seed_trials=trials)[0]
        else:
            of_item = np.arange(len(vectors), dtype=np.int32)
        members, centers = membership(of_item), cluster_means(vectors, of_item)
        links = (members.T @ (graph @ members)).toarray().astype(np.float64)
        return cls(of_item, np.bincount(of_item), centers, _squared_gaps(centers), links)


@dataclass(frozen=True, eq=False)
class Tree:
    leaves: Leaves
    #: (M - 1, 2), in order: the cluster named by the second leaf joins that of the first.
    merges: np.ndarray

    @classmethod
    def grow(cls, leaves: Leaves, graph_weight: float, balance: float) -> Tree:
        """Merge the cheapest pair until one cluster is left.

        The cost is a weighted geometric mean of two. One is Ward's. The other, which gets
        `graph_weight`, is the product of two clusters' volumes over the edge weight between them
        (Bonald et al., 2018). `balance` is the power of the sizes in both: the higher, the more
        even the clusters.
        """
        sizes = leaves.sizes.astype(np.float64)
        return cls(
            leaves, _merge(leaves.gaps.copy(), leaves.links.copy(), sizes, graph_weight, balance)
        )

    def cut(
        self, n_clusters: int, min_size: int = 1, counts: np.ndarray | None = None
    ) -> np.ndarray | None:
        """Labels for the items, or None if no cut has that many clusters of `min_size`.

        Smaller branches go to the nearest leaf of a large one. `counts` gives a row's items.
        """
        leaves = self.leaves
        sizes = np.bincount(leaves.of_item, counts).astype(np.int64)
        branch = _cut(self.merges, sizes, n_clusters, min_size)
        if not len(branch):
            return None
        is_large = np.bincount(branch, sizes)[branch] >= min_size
        return compact(absorb(branch, is_large, leaves.centers))[leaves.of_item]


@jit(fastmath=True)
def _squared_gaps(centers: np.ndarray) -> np.ndarray:
    gaps = np.zeros((len(centers), len(centers)))
    for a in range(len(centers)):
        for b in range(a):
            squared = np.float32(0)
            for column in range(centers.shape[1]):
                squared += (centers[a, column] - centers[b, column]) ** 2
            gaps[a, b] = gaps[b, a] = squared
    return gaps


@jit
def _merge(
    gaps: np.ndarray, links: np.ndarray, sizes: np.ndarray, graph_weight: float, balance: float
) -> np.ndarray:
    """Costs are logarithms. Each row remembers its cheapest partner, so this is about O(M^2)."""
    count = len(sizes)
    volumes = np.log(links.sum(axis=1))
    costs = np.full((count, count), np.inf)

    def set_cost(a: int, b: int) -> None:
        gap = gaps[a, b] + 1e-30
        ward = np.log(gap) + balance * np.log(sizes[a] * sizes[b] / (sizes[a] + sizes[b]))
        # Clusters with no edge between them merge last, the nearest first.
        apart = -np.log(links[a, b]) if links[a, b] > 0 else 100 + np.log(gap)
        linked = balance * (volumes[a] + volumes[b]) + apart
        costs[a, b] = costs[b, a] = (1 - graph_weight) * ward + graph_weight * linked

    for a in range(count):
        for b in range(a):
            set_cost(a, b)
    partner = np.empty(count, np.int64)
    for a in range(count):
        partner[a] = costs[a].argmin()
    merges = np.empty((count - 1, 2), np.int32)
    for step in range(count - 1):
        kept, least = 0, np.inf
        for a in range(count):
            if sizes[a] and costs[a, partner[a]] < least:
                kept, least = a, costs[a, partner[a]]
        gone = partner[kept]
        merges[step, 0], merges[step, 1] = kept, gone
        share = sizes[gone] / (sizes[kept] + sizes[gone])
        inner = share * (1 - share) * gaps[kept, gone]
        sizes[kept] += sizes[gone]
        sizes[gone] = 0
        volumes[kept] = np.logaddexp(volumes[kept], volumes[gone])
        costs[kept, gone] = np.inf
        for other in range(count):
            if sizes[other] and other != kept:
                gap = (1 - share) * gaps[kept, other] + share * gaps[gone, other] - inner
                gaps[kept, other] = gaps[other, kept] = max(gap, 0.0)
                links[kept, other] = links[other, kept] = links[kept, other] + links[gone, other]
                set_cost(kept, other)
                costs[other, gone] = np.inf
                if partner[other] == kept or partner[other] == gone:
                    partner[other] = costs[other].argmin()
                elif costs[other, kept] < costs[other, partner[other]]:
                    partner[other] = kept
        partner[kept] = costs[kept].argmin()
    return merges


@jit
def _cut(merges: np.ndarray, sizes: np.ndarray, n_clusters: int, min_size: int) -> np.ndarray:
    """Each leaf's branch at the highest level with `n_clusters` of `min_size`; empty if none."""
    sizes = sizes.copy()
    large = 0
    for size in sizes:
        large += size >= min_size
    depth = 0 if large == n_clusters else -1
    for step in range(len(merges)):
        kept, gone = merges[step, 0], merges[step, 1]
        large -= int(sizes[kept] >= min_size) + int(sizes[gone] >= min_size)
        sizes[kept] += sizes[gone]
        large += sizes[kept] >= min_size
        if large == n_clusters:
            depth = step + 1
    branch = np.arange(len(sizes) if depth >= 0 else 0).astype(np.int32)
    for step in range(depth - 1, -1, -1):
        branch[merges[step, 1]] = branch[merges[step, 0]]
    return branch
