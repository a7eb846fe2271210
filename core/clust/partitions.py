"""Small operations on label arrays, for the pipeline and for plugins."""

from typing import TYPE_CHECKING

import numpy as np

from clust.kernels import knn_graph

if TYPE_CHECKING:
    from scipy import sparse


def compact(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered from 0 without gaps."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """For each label that is used, in order, the rising positions of its items."""
    sizes = np.bincount(labels)
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes[sizes > 0])[:-1])


def size_ranks(labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each label, its place among the clusters by size, or -1 if it is unused."""
    sizes = np.bincount(labels, counts)
    ranks = np.empty(len(sizes), np.int32)
    ranks[np.argsort(-sizes, kind="stable")] = np.arange(len(sizes))
    return np.where(sizes > 0, ranks, -1)


def membership(labels: np.ndarray) -> "sparse.csr_array":
    """The (N, K) matrix with a 1 for each item's cluster."""
    from scipy import sparse

    count = len(labels)
    return sparse.csr_array((np.ones(count, np.float32), labels, np.arange(count + 1)))


def neighbor_graph(neighbors: np.ndarray, weights: np.ndarray | None = None) -> "sparse.csr_array":
    """The (N, N) matrix with an entry for each of `neighbors` (N, k): its weight, or 1."""
    from scipy import sparse

    count, k = neighbors.shape
    values = np.ones(neighbors.size) if weights is None else weights.ravel()
    # With 64-bit starts, SciPy would widen the indices too.
    starts = np.arange(0, neighbors.size + 1, k, dtype="i4" if neighbors.size < 2**31 else "i8")
    entries = values, neighbors.flatten(), starts
    return sparse.csr_array(entries, shape=(count, count))


def cluster_means(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(K, d); zeros for an unused label."""
    sizes = np.maximum(np.bincount(labels), 1).astype(vectors.dtype)
    return (membership(labels).T @ vectors) / sizes[:, None]


def nearest_row(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """For each of `vectors`, the position of the nearest of `rows`."""
    return knn_graph(rows, 1, queries=vectors, metric="euclidean", exact=True)[0][:, 0]


def absorb(labels: np.ndarray, kept: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Give each item that is not `kept` the label of the nearest one that is."""
    labels = labels.copy()
    if not kept.all():
        labels[~kept] = labels[kept][nearest_row(vectors[kept], vectors[~kept])]
    return labels


def vote(
    neighbor_labels: np.ndarray, weights: np.ndarray, odds: np.ndarray | None = None
) -> np.ndarray:
    """For each row of (N, k), the label with most weight. Ties go to the first.

    `odds` (N, k) adds a second opinion on each neighbour's label, as a logarithm.
    """
    labels, weights = np.ascontiguousarray(neighbor_labels.T), np.ascontiguousarray(weights.T)
    support = np.zeros(weights.shape, np.float32)
    for label, weight in zip(labels, weights, strict=True):
        support += (labels == label) * weight
    if odds is not None:
        # A label with little support stays within reach.
        support = np.log(support + 0.02 * weights.sum(axis=0)) + odds.T
    return labels[support.argmax(axis=0), np.arange(labels.shape[1])]
