"""Moves the rows on a partition's borders to the cluster that suits them best."""

import numpy as np

from clust.algorithms.graph import edge_weights
from clust.linalg import cross_product, map_rows
from clust.partitions import cluster_means, vote
from clust.threads import serial_blas
from clust.vectors.space import Space


def polished(
    labels: np.ndarray,
    space: Space,
    settles: int,
    min_size: int = 1,
    counts: np.ndarray | None = None,
    trust: float = 0.25,
) -> np.ndarray:
    """After a vote among neighbours, and `settles` more in which a linear discriminant has a say.

    Real clusters are not Gaussian, so its odds count only for `trust`. No cluster shrinks
    below `min_size`.
    """
    neighbors, weights = edge_weights(space)
    rows = np.arange(len(labels))
    for step in range(settles + 1):
        rows = rows if step else np.flatnonzero((labels[neighbors] != labels[:, None]).any(axis=1))
        if not len(rows):
            break
        slopes = _discriminant(labels, space) * np.float32(trust) if step else None

        def choose(some: np.ndarray) -> np.ndarray:
            around = labels[neighbors[some]]  # noqa: B023
            if slopes is None:  # noqa: B023
                return vote(around, weights[some])
            odds = space.vectors[some] @ slopes[:-1] + slopes[-1]  # noqa: B023
            return vote(around, weights[some], np.take_along_axis(odds, around, 1))

        voted = labels.copy()
        voted[rows] = map_rows(choose, rows)
        labels = keeping_sizes(labels, voted, min_size, counts)
    return labels


def keeping_sizes(
    labels: np.ndarray, voted: np.ndarray, min_size: int, counts: np.ndarray | None = None
) -> np.ndarray:
    """`voted`, but that a cluster which would fall below `min_size` keeps all its rows."""
    while True:
        is_starved = np.bincount(voted, counts, minlength=labels.max() + 1) < min_size
        if not (taken := is_starved[labels] & (voted != labels)).any():
            return voted
        voted = np.where(taken, labels, voted)


def _discriminant(labels: np.ndarray, space: Space) -> np.ndarray:
    """(d + 1, K): each cluster's slopes, then its offset."""
    vectors, sizes = space.vectors, np.bincount(labels)
    count, width = vectors.shape
    means = cluster_means(vectors, labels).astype(np.float64)
    total = space.shared("scatter", lambda: cross_product(vectors, vectors))
    shrinkage = 0.1 + 3 * width / count
    with serial_blas:
        within = (total - (means.T * sizes) @ means) / count
        ridge = shrinkage * np.trace(within) / width + 1e-6 * np.trace(total) / count + 1e-30
        slopes = np.linalg.solve(within + ridge * np.eye(width), means.T) * (1 + shrinkage)
    offsets = np.log(sizes) - np.sum(slopes * means.T, axis=0) / 2
    return np.vstack([slopes, offsets]).astype(np.float32)
