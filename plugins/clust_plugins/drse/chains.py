"""Pseudo-labels that follow chains of mutual neighbours.

The views of a turning object form a ring in which only the two nearest are sure to show the same
object, while digits form clouds that take ten neighbours to hold together. Weights that fall
steeply with both items' ranks serve both: the weak edges count only where the strong ones end.
"""

from functools import partial

import numpy as np
from scipy import sparse

from clust import Hierarchy, Space
from clust.algorithms.graph import fuzzy_graph
from clust.algorithms.kmeans import kmeans
from clust.algorithms.layout import layout
from clust.algorithms.leaves import squared_gaps
from clust.algorithms.polish import keeping_sizes
from clust.kernels import Linkage, agglomerate
from clust.partitions import cluster_means, membership, neighbor_graph

#: What an edge keeps if only one of its items counts the other as a neighbour.
_ONE_WAY = 0.01
_WIDTH, _COLD_EPOCHS, _WARM_EPOCHS = 16, 100, 33
_LEAVES, _MIN_SIZE, _VOTES = 400, 5, 2
#: No one favour to even sizes suits every set, so modularity chooses among these and k-means.
_BALANCES = (2.0, 1.5, 1.0)
#: Once few edges are cut, modularity's pull to even sizes outweighs them. Here it pulls less.
_CAUTIOUS_RESOLUTION = 0.25


def mutual_graph(neighbors: np.ndarray) -> sparse.csr_array:
    """The symmetric graph, with weights up to 1, of each row's `neighbors`, nearest first."""
    count, k = neighbors.shape
    by_rank = np.minimum(1, (np.arange(1, k + 1, dtype=np.float32) / 2) ** -1.5)
    there = neighbor_graph(neighbors, np.tile(by_rank, count))
    back = there.T.tocsr()
    return sparse.csr_array((1 - 2 * _ONE_WAY) * there * back + _ONE_WAY * (there + back))


class Chains:
    """The graph of one refresh.

    Half of it comes from `first_neighbors`, those before any clustering. Training draws each
    cluster to a point and so scrambles its chains: cut alone, the new graph drifts.
    """

    def __init__(self, space: Space, first_neighbors: np.ndarray, n_clusters: int) -> None:
        count, k = first_neighbors.shape
        first = mutual_graph(first_neighbors)
        self.graph = (first + mutual_graph(space.neighbors(k)[0])) / 2
        self._voters = first + fuzzy_graph(space, k)
        self._vectors, self._n_clusters = space.vectors, n_clusters
        self._min_size = max(1, min(_MIN_SIZE, count // (4 * n_clusters)))

    def cut(
        self, previous: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels, and the layout that they were cut from, which starts from the `previous` one."""
        epochs = _COLD_EPOCHS if previous is None else _WARM_EPOCHS
        positions = layout(self.graph, self._vectors, _WIDTH, rng, epochs=epochs, start=previous)
        cuts = self._tree_cuts(positions, rng)
        return self._best([*cuts, kmeans(positions, self._n_clusters, rng)[0]]), positions

    def recut(
        self, labels: np.ndarray, positions: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The best of an assigner's `labels` for these positions, and the trees' cuts of them."""
        return self._best([labels, *self._tree_cuts(positions, rng)])

    def better(
        self, labels: np.ndarray, earlier: np.ndarray | None, *, cautious: bool
    ) -> np.ndarray:
        """If `cautious`, more even sizes alone do not make up for cutting many more edges."""
        new = self._mended(labels)
        if earlier is None:
            return new
        old = self._mended(earlier)
        wins = all(
            modularity(self.graph, new, resolution) >= modularity(self.graph, old, resolution)
            for resolution in ((1, _CAUTIOUS_RESOLUTION) if cautious else (1,))
        )
        return new if wins else old

    def _best(self, candidates: list[np.ndarray]) -> np.ndarray:
        return max(map(self._mended, candidates), key=partial(modularity, self.graph))

    def _mended(self, labels: np.ndarray) -> np.ndarray:
        """The labels after neighbours have voted on the borders."""
        for _ in range(_VOTES):
            # SciPy's sparse argmax loops over the rows in Python.
            support = (self._voters @ membership(labels)).toarray()
            voted = support.argmax(axis=1).astype(labels.dtype)
            labels = keeping_sizes(labels, voted, self._min_size)
        return labels

    def _tree_cuts(self, positions: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """k-means with many centres, which merge along the graph and so follow long clusters."""
        leaves = np.arange(len(positions), dtype=np.int32)
        if (count := max(_LEAVES, 2 * self._n_clusters)) < len(positions):
            leaves = kmeans(positions, count, rng, max_iter=3, seed_trials=3)[0]
        members, gaps = membership(leaves), squared_gaps(cluster_means(positions, leaves))
        links = (members.T @ (self.graph @ members)).toarray()
        linkages = [Linkage(graph=1, balance=each, least=self._min_size) for each in _BALANCES]
        trees = [agglomerate(gaps, links, np.bincount(leaves), linkage) for linkage in linkages]
        return [Hierarchy(leaves, merges).cut(self._n_clusters) for merges in trees]


def modularity(graph: sparse.csr_array, labels: np.ndarray, resolution: float = 1) -> float:
    """The share of the weight inside clusters, less `resolution` times what chance puts there."""
    members = membership(labels)
    shares = members.T @ (graph @ members) / graph.sum()
    return float(shares.trace() - resolution * np.square(shares.sum(axis=1)).sum())
