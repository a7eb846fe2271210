"""How sure an item's label is."""

import numpy as np

from clust.algorithms.graph import fuzzy_weights
from clust.kernels import knn_graph
from clust.partitions import cluster_means
from clust.threads import map_blocks

_TINY = np.float32(1e-15)
_BLOCK_ROWS = 1 << 14


def confidence(
    vectors: np.ndarray,
    neighbors: np.ndarray,
    distances: np.ndarray,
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
        by_center = _center_share(vectors[part], own, centers)
        # A cluster of five can fill only four places, and is not to blame for the rest.
        places = sizes[own] - 1
        weights = fuzzy_weights(distances[part], fixed_rate=True)
        weights *= np.arange(weights.shape[1]) < np.maximum(places, 1)[:, None]
        agreeing = (fitted_labels[neighbors[part]] == own[:, None]) * weights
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
