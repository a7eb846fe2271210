"""Moves the items on a partition's borders to the cluster that suits them best."""

import numpy as np
from scipy import sparse

from clust.kernels.jit import jit
from clust.linalg import cross_product
from clust.partitions import cluster_means
from clust.threads import serial_blas
from clust.vectors.space import Space

#: Real clusters are not Gaussian, so that model's odds count for this much beside the neighbours'.
_TRUST = 0.25
#: Keeps a label with little support among the neighbours within reach.
_LEAST_SHARE = 0.02


def vote_once(
    labels: np.ndarray, graph: sparse.csr_array, min_size: int = 1, counts: np.ndarray | None = None
) -> np.ndarray:
    """One vote among each item's neighbours. No cluster shrinks below `min_size`."""
    n_clusters = int(labels.max()) + 1
    nothing = np.empty((len(labels), 0), np.float32), np.empty((n_clusters, 0), np.float32)
    return _step(labels, graph, *nothing, np.zeros(n_clusters), min_size, counts)


def settle(
    labels: np.ndarray,
    graph: sparse.csr_array,
    space: Space,
    min_size: int = 1,
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """One vote in which a linear discriminant, fitted to `labels` in `space`, also has a say."""
    vectors, sizes = space.vectors, np.bincount(labels)
    count, width = vectors.shape
    means = cluster_means(vectors, labels).astype(np.float64)
    total = space.shared("scatter", lambda: cross_product(vectors, vectors))
    shrinkage = 0.1 + 3 * width / count
    with serial_blas:
        within = (total - (means.T * sizes) @ means) / count
        ridge = shrinkage * np.trace(within) / width + 1e-6 * np.trace(total) / count + 1e-30
        slopes = np.linalg.solve(within + ridge * np.eye(width), means.T).T * (1 + shrinkage)
    offsets = np.log(sizes) - np.sum(slopes * means, axis=1) / 2
    slopes = np.ascontiguousarray(_TRUST * slopes, np.float32)
    return _step(labels, graph, vectors, slopes, _TRUST * offsets, min_size, counts)


def _step(
    labels: np.ndarray,
    graph: sparse.csr_array,
    vectors: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
    min_size: int,
    counts: np.ndarray | None,
) -> np.ndarray:
    voted = _vote(graph.indptr, graph.indices, graph.data, labels, vectors, slopes, offsets)
    while True:
        starved = np.bincount(voted, counts, minlength=len(offsets)) < min_size
        taken = starved[labels] & (voted != labels)
        if not taken.any():
            return voted
        voted[taken] = labels[taken]


@jit(fastmath=True)
def _vote(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    vectors: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    voted = labels.copy()
    support, rivals = np.zeros(len(offsets), np.float32), np.empty(len(offsets), np.int64)
    for item in range(len(labels)):
        own, count, total, inside = labels[item], 1, np.float32(0), np.float32(0)
        rivals[0] = own
        for edge in range(starts[item], starts[item + 1]):
            label = labels[targets[edge]]
            total += weights[edge]
            if label == own:
                inside += weights[edge]
            elif weights[edge] > 0:
                if not support[label]:
                    rivals[count] = label
                    count += 1
                support[label] += weights[edge]
        if count == 1:
            continue
        support[own], best = inside, -1e300
        for label in rivals[:count]:
            odds = np.float32(0)
            for column in range(vectors.shape[1]):
                odds += slopes[label, column] * vectors[item, column]
            score = np.log(support[label] / total + _LEAST_SHARE) + odds + offsets[label]
            if score > best:
                best, voted[item] = score, label
            support[label] = 0
    return voted
