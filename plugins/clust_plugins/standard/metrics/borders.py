"""Measures how clear the borders of a partition are."""

import numpy as np

from clust.kernels.jit import jit


@jit(fastmath=True)
def clearances(vectors: np.ndarray, labels: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Each item's distance from the border with its rival cluster, in standard deviations.

    The border lies between the two means, somewhat nearer to the tighter cluster, and the
    deviation is that of the item's own cluster across its borders. Unlike the silhouette, this
    ignores the directions that do not separate the two, so it means the same at any width.
    """
    count, width = vectors.shape
    n_clusters = labels.max() + 1
    sizes, means = np.zeros(n_clusters), np.zeros((n_clusters, width), np.float32)
    for item in range(count):
        sizes[labels[item]] += 1
        for column in range(width):
            means[labels[item], column] += vectors[item, column]
    for cluster in range(n_clusters):
        for column in range(width):
            means[cluster, column] /= np.float32(max(sizes[cluster], 1))
    own, rival, gap = np.empty(count), np.empty(count), np.empty(count)
    scatter, across = np.zeros(n_clusters), np.zeros(n_clusters)
    for item in range(count):
        a, b = labels[item], rivals[item]
        to_own = to_rival = between = np.float32(0)
        for column in range(width):
            to_own += (vectors[item, column] - means[a, column]) ** 2
            to_rival += (vectors[item, column] - means[b, column]) ** 2
            between += (means[a, column] - means[b, column]) ** 2
        own[item], rival[item], gap[item] = to_own, to_rival, np.sqrt(between) + 1e-20
        scatter[a] += to_own / max(sizes[a] - 1, 1)
        across[a] += ((to_rival - to_own - between) / (2 * gap[item])) ** 2 / max(sizes[a] - 1, 1)
    result = np.zeros(count, np.float32)
    for item in range(count):
        a, b = labels[item], rivals[item]
        if sizes[a] > 2:
            # Without the item itself and the means' own noise, or any small cluster looks clear.
            others = sizes[a] - 1
            to_own = own[item] * (sizes[a] / others) ** 2 - scatter[a] / others
            to_rival = rival[item] - scatter[b] / sizes[b]
            mine, theirs = np.sqrt(across[a]) + 1e-20, np.sqrt(across[b]) + 1e-20
            shift = gap[item] / 4 * (mine - theirs) / (mine + theirs) if sizes[b] > 4 else 0
            result[item] = ((to_rival - to_own) / (2 * gap[item]) + shift) / mine
    return result


@jit
def leaks(neighbors: np.ndarray, labels: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """For each cluster, the share of its items' neighbours that lie outside it.

    An item looks at as many neighbours as its cluster's entry in `reaches`.
    """
    leaked, looked = np.zeros(len(reaches)), np.zeros(len(reaches))
    for item in range(len(labels)):
        own = labels[item]
        reach = min(max(reaches[own], 1), neighbors.shape[1])
        outside = 0
        for slot in range(reach):
            outside += labels[neighbors[item, slot]] != own
        leaked[own] += outside
        looked[own] += reach
    return leaked / looked
