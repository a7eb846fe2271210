"""The `hdbscan` assigner."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from clust import Assigner, Assignment, Choice, Context, Features, Space, option
from clust.kernels import knn_graph
from clust.linalg import row_lengths
from clust.partitions import cluster_means

_GRAPH_NEIGHBORS = 15


class Hdbscan(Assigner):
    """Dense regions that last over many density levels (Campello, Moulavi and Sander, 2013).

    The spanning tree comes from the neighbour graph, not from all pairs. It finds K itself; held
    to another K, it raises or lowers the least cluster size until there are that many. Noise joins
    its nearest cluster.
    """

    min_cluster_size: int | None = option(
        None, "By default --min-size, or a 200th of the items and at least 5", low=2
    )
    min_samples: int = option(
        5,
        "Items, itself included, that set an item's density",
        low=1,
        high=200,
        search=Choice(3, 5, 10),
    )

    @property
    def needs_n_clusters(self) -> bool:
        return False

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        space = features.space
        # --min-size counts items, and a row may stand for several.
        counts = context.counts if context.min_size and not self.min_cluster_size else None
        merges = space.shared(
            ("density merges", self.min_samples, counts is None),
            lambda: Merges.fit(space, self.min_samples, counts),
        )
        least = self.min_cluster_size or max(context.min_size or max(5, len(space) // 200), 2)
        labels = merges.stable_clusters(least)
        found = max(int(labels.max()) + 1, 1)
        low, high = context.asked_clusters or (found, found)
        if not low <= found <= high:
            labels = merges.largest_branches(min(max(found, low), high))
        return Assignment(labels)


@dataclass(frozen=True, eq=False)
class Merges:
    """Single linkage under the mutual reachability distance. Merge m makes the node N + m."""

    #: (N - 1, 2), closest first.
    children: list[tuple[int, int]]
    #: For each merge, one over its distance.
    densities: list[float]
    #: For each node, its items.
    sizes: list[int]

    @classmethod
    def fit(cls, space: Space, min_samples: int, counts: np.ndarray | None) -> Merges:
        tree, count = _spanning_tree(space, min_samples), len(space)
        order = np.argsort(tree.data, kind="stable")
        parents, children = list(range(2 * count - 1)), []
        sizes = [1] * count if counts is None else counts.tolist()

        def root(node: int) -> int:
            while parents[node] != node:
                parents[node] = parents[parents[node]]
                node = parents[node]
            return node

        for a, b in zip(tree.row[order].tolist(), tree.col[order].tolist(), strict=True):
            a, b = root(a), root(b)
            parents[a] = parents[b] = len(sizes)
            children.append((a, b))
            sizes.append(sizes[a] + sizes[b])
        return cls(children, (1 / tree.data[order]).tolist(), sizes)

    def stable_clusters(self, least: int) -> np.ndarray:
        """The clusters of `least` items or more with the most excess of mass; -1 for noise."""
        count, sizes = len(self.children) + 1, self.sizes
        # For each node, the summed density at which its items joined its present cluster, and the
        # stability of the best choice among that cluster's descendants.
        mass, below, chosen = [0.0] * len(sizes), [0.0] * len(sizes), []
        for node, (pair, density) in enumerate(
            zip(self.children, self.densities, strict=True), count
        ):
            large = [child for child in pair if sizes[child] >= least]
            for child in large:
                if child < count:  # One row with enough copies to be a cluster.
                    mass[child] = sizes[child] * density
            if len(large) == 1:
                (child,) = large
                mass[node] = mass[child] + (sizes[node] - sizes[child]) * density
                below[node] = below[child]
                continue
            mass[node] = sizes[node] * density
            for child in large:
                stability = mass[child] - sizes[child] * density
                if stability >= below[child]:
                    chosen.append(child)
                below[node] += max(stability, below[child])
        return self._labels(chosen)

    def largest_branches(self, n_clusters: int) -> np.ndarray:
        """The branches left by the splits whose smaller side is largest; -1 for noise."""
        count, smaller = len(self.children) + 1, np.take(self.sizes, self.children).min(axis=1)
        order = np.lexsort((self.densities, -smaller))
        splits = set((order[: n_clusters - 1] + count).tolist())
        is_split, chosen = [False] * len(self.sizes), []
        for node, pair in enumerate(self.children, count):
            is_split[node] = node in splits or is_split[pair[0]] or is_split[pair[1]]
            if node in splits:
                chosen += [child for child in pair if not is_split[child]]
        return self._labels(chosen)

    def _labels(self, chosen: list[int]) -> np.ndarray:
        """Each item under its highest chosen node."""
        count, wanted = len(self.children) + 1, set(chosen)
        labels, found = [-1] * len(self.sizes), 0
        for node in reversed(range(count, len(labels))):
            for child in self.children[node - count]:
                labels[child] = labels[node]
                if labels[child] < 0 and child in wanted:
                    labels[child], found = found, found + 1
        return np.array(labels[:count])


def _spanning_tree(space: Space, min_samples: int) -> sparse.coo_array:
    neighbors, distances = space.neighbors(max(min_samples, _GRAPH_NEIGHBORS))
    # The floor keeps edges of length 0, which a sparse matrix would drop.
    cores = np.pad(distances, ((0, 0), (1, 0)))[:, :min_samples][:, -1].clip(1e-12)
    count, k = neighbors.shape
    starts, ends, lengths = np.arange(count).repeat(k), neighbors.ravel(), distances.ravel()
    while True:
        reach = np.maximum(lengths, np.maximum(cores[starts], cores[ends]), dtype=np.float64)
        edges = starts.astype(np.int32), ends.astype(np.int32)  # Older SciPy takes no int64.
        tree = minimum_spanning_tree(sparse.csr_array((reach, edges), (count, count)))
        n_pieces, pieces = connected_components(tree, directed=False)
        tree = tree.tocoo()
        if n_pieces == 1:
            return tree
        bridges = zip(*_bridges(space.vectors, pieces), strict=True)
        starts, ends, lengths = map(np.append, (tree.row, tree.col, tree.data), bridges)


def _bridges(vectors: np.ndarray, pieces: np.ndarray) -> list[tuple[int, int, float]]:
    """From each piece, the shortest edge to a point outside it."""
    members = np.split(np.argsort(pieces, kind="stable"), np.bincount(pieces).cumsum()[:-1])
    means, edges = cluster_means(vectors, pieces), []
    radii = np.array(
        [row_lengths(vectors[own] - means[at]).max() for at, own in enumerate(members)]
    )
    for piece, own in enumerate(members):
        # The balls around two pieces bound their gap, which rules out the far pieces.
        apart, slack = row_lengths(means - means[piece]), radii + radii[piece]
        apart[piece] = np.inf
        other = np.flatnonzero((apart - slack <= (apart + slack).min())[pieces])
        nearest, gaps = knn_graph(vectors[other], 1, queries=vectors[own], metric="euclidean")
        at = gaps.argmin()
        edges.append((own[at], other[nearest[at, 0]], gaps[at, 0]))
    return edges
