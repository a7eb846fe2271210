"""All that a merge is rated by, summed for each leaf and each pair of leaves."""

import numpy as np

from clust import Branches, Space
from clust.algorithms.graph import edge_weights
from clust.algorithms.leaves import inner_products, leaves_of, squared_gaps
from clust.algorithms.separate_groups import in_tiny_group
from clust.kernels import Linkage, agglomerate
from clust.linalg import spaced_rows
from clust.partitions import cluster_means, compact

_NEAREST_FEW = 3
#: Up to this intrinsic dimension, groups can be thin and winding. Past it, all rows lie far apart.
_THIN = 3.5
#: Stands for the length of an edge that does not exist.
NO_EDGE = 99.0


class LeafSums:
    """Leaves and their gaps come from `vectors`, and every other measure from the reference space.

    So a refiner shapes the trees, but cannot make a branch look better than it is.
    """

    def __init__(
        self, vectors: np.ndarray, reference: Space, count: int, alone: tuple[int, ...] = ()
    ) -> None:
        of_row = leaves_of(vectors, reference.neighbors()[0], count)
        of_row[list(alone)] = of_row.max() + 1 + np.arange(len(alone))
        self.of_row = compact(of_row)
        self.sizes = np.bincount(self.of_row).astype(float)
        #: Whether a leaf is a group of its own, however few its rows.
        self.is_apart = self._summed(in_tiny_group(reference)) == self.sizes
        self.gaps = squared_gaps(cluster_means(vectors, self.of_row))
        #: What holds for the input as a whole.
        self.traits = [np.log(len(vectors)), reference.distance == "cosine"]
        self._add_graph(reference)
        self._add_shapes(reference)

    def grow(self, graph_weight: float, balance: float, spanning: float) -> Branches:
        """Along a thin shape, sizes must count for less."""
        rest = 1 - spanning
        linkage = Linkage(
            rest * (1 - graph_weight),
            rest * graph_weight,
            spanning,
            balance * (1 - 0.85 * spanning),
        )
        return Branches(
            agglomerate(self.gaps, self.links, self.sizes, linkage, lengths=self._lengths)
        )

    def modularity(self, labels: np.ndarray) -> tuple[float, float]:
        """Of these labels for the leaves; then the share of the edges' weight that they cut."""
        volumes, total = np.bincount(labels, self.totals[:, 1]), self.totals[:, 1].sum()
        cut = 2 * self.crossing[0][labels[self.ends[0]] != labels[self.ends[1]]].sum() / total
        return 1 - cut - np.square(volumes / total).sum(), cut

    def explained(self, labels: np.ndarray) -> float:
        """The share of the variance between leaves that these labels explain."""
        scatter = np.einsum("ij,i,j->", self.gaps, self.sizes, self.sizes) / self.sizes.sum()
        own = np.einsum("ij,j->i", self.gaps * (labels[:, None] == labels), self.sizes) * self.sizes
        return float(1 - np.sum(own / np.bincount(labels, self.sizes)[labels]) / (scatter + 1e-30))

    def _add_graph(self, space: Space) -> None:
        neighbors, weights = edge_weights(space)
        count, k = len(self.sizes), neighbors.shape[1]
        distances = space.neighbors(k)[1]
        distances = np.maximum(distances, 1e-6 * distances.mean() + 1e-30)
        logs = np.log(distances)
        # The intrinsic dimension of Levina and Bickel (2004).
        rise = np.median(logs[:, -1] - logs[:, :-1].mean(axis=1)) if k > 2 else 0.5
        dimension = 1 / np.clip(rise, 1 / 40, 1)
        self.is_thin = bool(dimension < _THIN)
        # A logarithm of the density, tempered, as in many dimensions it spans hundreds.
        density = -(dimension**0.75) * np.log(distances[:, k // 2 :].mean(axis=1))
        usual = density.mean()
        density -= usual
        is_mutual = distances <= distances[:, -1][neighbors]
        self.traits += [np.log(dimension), is_mutual.mean(), np.log(density.std() + 0.05)]

        own, other = self.of_row[:, None], self.of_row[neighbors]
        rows, slots = np.nonzero(own != other)
        targets = neighbors[rows, slots]
        a, b = self.of_row[rows], self.of_row[targets]
        pair_of_edge = np.minimum(a, b) * count + np.maximum(a, b)
        is_linked = np.zeros(count**2, bool)
        is_linked[pair_of_edge] = True
        pairs, places = np.flatnonzero(is_linked), np.empty(count**2, np.int32)
        places[pairs] = np.arange(len(pairs))
        pair_of_edge = places[pair_of_edge].astype(np.intp)
        #: The two leaves of each linked pair.
        self.ends = np.divmod(pairs, count)
        of_edges = (
            weights[rows, slots],
            None,
            is_mutual[rows, slots],
            slots < _NEAREST_FEW,
            (density[rows] + density[targets]) / 2,
        )
        #: For each such pair: its edges' weight, number, mutual and near ones, and density.
        self.crossing = [np.bincount(pair_of_edge, each, len(pairs)) for each in of_edges]
        core = distances[:, min(_NEAREST_FEW, k) - 1]
        reach = np.maximum(distances[rows, slots], (core[rows] + core[targets]) / 2)
        self.shortest = np.full(len(pairs), NO_EDGE, np.float32)
        np.minimum.at(
            self.shortest, pair_of_edge, (dimension**0.75 * np.log(reach) + usual).astype("f4")
        )

        incoming = other.ravel().astype(np.intp)
        volumes = self._summed(weights.sum(axis=1)) + np.bincount(incoming, weights.ravel(), count)
        n_edges = k * self.sizes + np.bincount(incoming, None, count)
        self.links, self._lengths = (
            self._square(self.crossing[0], 0),
            self._square(self.shortest, NO_EDGE),
        )
        leaving = self.links.sum(axis=1)
        np.fill_diagonal(self.links, np.maximum(volumes - leaving, 0))
        #: (M, 6). The fourth is the weight of the edges that leave the leaf.
        self.totals = np.c_[
            self.sizes, volumes, n_edges, leaving, self._summed(density), self._summed(density**2)
        ]

    def _add_shapes(self, space: Space) -> None:
        """In units of the whole input's variance."""
        vectors, shares = space.vectors, self.sizes / len(space)
        centers = cluster_means(vectors, self.of_row).astype(float)
        mean = np.einsum("i,ij->j", shares, centers)
        lengths = self._summed(np.einsum("ij,ij->i", vectors, vectors)) / self.sizes
        variances = np.maximum(
            np.einsum("ij,ij->j", vectors, vectors) / len(space) - mean**2, 1e-30
        )
        total = variances.sum()
        self.centers = ((centers - mean) / np.sqrt(total)).astype(np.float32)
        self.products = inner_products(centers) / total
        #: Each leaf's mean squared distance from its centre.
        self.spreads = np.maximum(lengths - np.square(centers).sum(axis=1), 0) / total
        rows = spaced_rows(np.arange(len(space)), 500)
        steps = vectors[rows] - vectors[edge_weights(space)[0][rows, -1]]
        steps = np.square(steps, dtype=float).mean(axis=0) / 2 + 1e-30
        #: The spread of one row: a branch of a few is no tighter than its neighbourhood.
        self.row_spread = steps.sum() / total
        within = np.maximum(variances - np.einsum("i,ij->j", shares, (centers - mean) ** 2), 0)
        within += steps * len(shares) / len(space)
        #: Each axis's share of the spread within leaves.
        self.spread_by_axis = (within / within.sum()).astype(np.float32)
        self.traits += [_log_width(variances), _log_width(steps), np.log(self.row_spread + 1e-4)]

    def _summed(self, of_rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, of_rows)

    def _square(self, of_pairs: np.ndarray, elsewhere: float) -> np.ndarray:
        square = np.full(self.gaps.shape, elsewhere, np.float32)
        square[self.ends] = square[self.ends[::-1]] = of_pairs
        return square


def _log_width(variances: np.ndarray) -> float:
    """Of the number of axes that matter."""
    return float(-np.log(np.square(variances / variances.sum()).sum()))
