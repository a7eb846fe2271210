"""Per-item signs of doubt: how sure its label is, and how odd the item is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from clust.kernels import knn_graph
from clust.linalg import map_rows, row_lengths
from clust.partitions import cluster_means
from clust.threads import map_blocks
from clust.vectors.space import NEIGHBORS, Projection, Space

_TINY = np.float32(1e-15)
#: The neighbours of this many values fit in the processor's cache.
_BLOCK_VALUES = 1 << 15
_BLOCK_ROWS = 1 << 14


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Some rows in the reference space, with their nearest fitted rows."""

    vectors: np.ndarray
    neighbors: np.ndarray
    distances: np.ndarray


def neighbor_weights(distances: np.ndarray) -> np.ndarray:
    """Weights (N, k) that fall from 1 at the nearest neighbour, at each row's own pace."""
    excess = distances**2 - distances[:, :1] ** 2
    return np.exp(-2 * excess / np.maximum(excess.mean(axis=1, keepdims=True), 1e-30))


def confidence(
    rows: Surroundings,
    labels: np.ndarray,
    fitted_vectors: np.ndarray,
    fitted_labels: np.ndarray,
    stated: np.ndarray | None,
) -> np.ndarray:
    """From 0 to 1: the mean of the neighbours' opinion, the centres' and the assigner's, if any.

    An assigner's own figure is often 1 on a border too, so it never stands alone.
    """
    if not fitted_labels.any():
        return np.ones(len(labels), np.float32)
    centers, sizes = cluster_means(fitted_vectors, fitted_labels), np.bincount(fitted_labels)

    def block(start: int, stop: int) -> np.ndarray:
        part, own = slice(start, stop), labels[start:stop]
        by_center = _center_share(rows.vectors[part], own, centers)
        # A cluster of five can fill only four places, and is not to blame for the rest.
        places = sizes[own] - 1
        weights = neighbor_weights(rows.distances[part])
        weights *= np.arange(weights.shape[1]) < np.maximum(places, 1)[:, None]
        agreeing = (fitted_labels[rows.neighbors[part]] == own[:, None]) * weights
        by_neighbors = np.where(places, agreeing.sum(axis=1) / weights.sum(axis=1), by_center)
        opinions = [by_center, by_neighbors]
        if stated is not None:
            opinions.append(np.nan_to_num(stated[part]).clip(0, 1))
        return np.array(opinions, np.float32).mean(axis=0)

    return np.concatenate(map_blocks(block, len(labels), _BLOCK_ROWS))


def _center_share(vectors: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """1/2 midway between its own centre and the nearest other, .86 when a fifth nearer."""
    nearest, distances = knn_graph(centers, 2, queries=vectors, metric="euclidean", exact=True)
    is_own = nearest[:, 0] == labels
    rival, own = np.where(is_own, distances[:, 1], distances[:, 0]), distances[:, 0].copy()
    own[~is_own] = np.linalg.norm(vectors[~is_own] - centers[labels[~is_own]], axis=1)
    return 1 / (1 + np.minimum((own + _TINY) / (rival + _TINY), 100) ** 8)


def fitted_distances(space: Space, values: np.ndarray) -> np.ndarray:
    """`full_distances` along the graph of `space`, which already has them if it dropped nothing."""
    projection, (neighbors, distances) = space.projection, space.neighbors()
    if space.vectors.shape[1] < values.shape[1] or projection.steps.any():
        return full_distances(projection, values, neighbors)
    if space.distance == "euclidean":
        return distances
    lengths = map_rows(lambda rows: row_lengths(projection.scaled(rows)), values)

    def unscaled(rows: np.ndarray) -> np.ndarray:
        own, other = lengths[rows, None], lengths[neighbors[rows]]
        return np.sqrt((own - other) ** 2 + own * other * distances[rows] ** 2)

    return map_rows(unscaled, np.arange(len(values)))


def full_distances(
    projection: Projection, fitted: np.ndarray, neighbors: np.ndarray, new: np.ndarray | None = None
) -> np.ndarray:
    """The distances to `neighbors` in the encoder's own output, from `new` or the fitted rows.

    The reference space keeps only the common directions, and oddness often lies in the others.
    """
    if new is not None and neighbors.size < len(fitted):
        needed, places = np.unique(neighbors, return_inverse=True)
        fitted, neighbors = fitted[needed], places
    targets = map_rows(projection.scaled, fitted)
    sources = targets if new is None else map_rows(projection.scaled, new)

    def block(start: int, stop: int) -> np.ndarray:
        offsets = targets[neighbors[start:stop]]
        offsets -= sources[start:stop, None]
        return np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))

    rows_each = max(1, _BLOCK_VALUES // targets.shape[1])
    return np.concatenate(map_blocks(block, len(sources), rows_each))


@dataclass(frozen=True, eq=False)
class Crowding:
    """How densely the fitted rows lie: all that outlier scores need besides the neighbours."""

    #: For each row, the distance to the last of its neighbours.
    radius: np.ndarray
    #: For each row, the mean reachability distance of Breunig et al., LOF (2000).
    reach: np.ndarray
    #: The median row's mean distance to its neighbours.
    usual: float

    @classmethod
    def fit(cls, neighbors: np.ndarray, distances: np.ndarray) -> Crowding:
        if not neighbors.size:
            return cls(np.zeros(1, np.float32), np.ones(1, np.float32), 1.0)
        neighbors, distances = _neighborhood(len(neighbors), neighbors, distances)
        radius = distances.max(axis=1)
        usual = float(np.median(distances.mean(axis=1)) + _TINY)
        return cls(radius, _reach(radius[neighbors], distances), usual)

    def outlier_scores(self, neighbors: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """About 1 for an ordinary row: a geometric mean of two ratios.

        The local outlier factor finds a stray beside a tight cluster. The distance to the
        neighbours, over the usual one, finds strays that keep each other company.
        """
        if not neighbors.size:
            return np.ones(len(neighbors), np.float32)
        neighbors, distances = _neighborhood(len(self.radius), neighbors, distances)
        local = _reach(self.radius[neighbors], distances) * (1 / self.reach)[neighbors].mean(axis=1)
        overall = distances.mean(axis=1) / self.usual
        return (np.cbrt(local) ** 2 * np.cbrt(overall)).astype(np.float32)


def _neighborhood(
    n_fitted: int, neighbors: np.ndarray, distances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At most a fifth of the rows: neighbours that span the input make all rows look alike."""
    depth = max(3, n_fitted // 5)
    return neighbors[:, :depth], distances[:, :depth]


def outlier_fence(scores: np.ndarray) -> float:
    """The score past which a row stands out: Tukey's fence, and clearly more than ordinary."""
    lower, upper = np.quantile(scores, [0.25, 0.75])
    return max(1.2, float(upper + 1.5 * (upper - lower)))


def familiarity(scores: np.ndarray, fitted_scores: np.ndarray) -> np.ndarray:
    """1 for a new row whose outlier score is within the fitted rows' fence, then towards 0."""
    allowed = outlier_fence(fitted_scores) - 1
    return allowed / np.maximum(scores - 1, allowed)


def _reach(radii: np.ndarray, distances: np.ndarray) -> np.ndarray:
    return np.maximum(radii, distances).mean(axis=1) + _TINY


def discount_copies(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A row that occurs often is not odd, while a second copy changes little."""
    return (scores / np.cbrt(1 + (counts - 1) / NEIGHBORS)).astype(np.float32)
