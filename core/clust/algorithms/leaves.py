"""Small groups of rows, summed up once so that a tree over them never reads a row again."""

from __future__ import annotations

import math

import numpy as np

from clust.algorithms.graph import edge_weights
from clust.hierarchy import Hierarchy
from clust.kernels import Linkage, agglomerate, coarsen, knn_graph
from clust.partitions import cluster_means, compact
from clust.threads import serial_blas
from clust.vectors.space import Space

#: Leaves are compared all against all.
MOST_LEAVES = 6000
#: Past this many clusters, `hierarchy_around` joins them one after another, in no telling order.
MOST_ARRANGED = MOST_LEAVES // 2
_MOST_CLUSTERS = 1000
#: Rows join a leaf along this many edges each.
_EDGES = 8


def usual_most(distinct: int) -> int:
    """The most clusters to look for, unless the user says."""
    room = max(distinct // 6, min(distinct // 3, 12), 2)
    return min(round(3.5 * math.sqrt(distinct)), room, _MOST_CLUSTERS)


def leaf_count(n_rows: int, n_clusters: int = 1) -> int:
    """Enough for the usual range of K, and for `n_clusters`."""
    usual = min(max(120, round(6 * math.sqrt(n_rows))), 300 + round(2 * math.sqrt(n_rows)), 1200)
    return min(max(usual, round(1.15 * n_clusters)), n_rows, MOST_LEAVES)


def leaves_of(vectors: np.ndarray, neighbors: np.ndarray, count: int) -> np.ndarray:
    """For each row its leaf. A part of the graph that no edge leaves keeps to itself, if few do."""
    of_row = coarsen(vectors, neighbors[:, :_EDGES], count)
    while of_row.max() >= 2 * count:
        centers = cluster_means(vectors, of_row)
        nearest = knn_graph(centers, min(_EDGES, len(centers) - 1), metric="euclidean")[0]
        of_row = coarsen(centers, nearest, count)[of_row]
    return of_row


def inner_products(centers: np.ndarray) -> np.ndarray:
    """(M, M), in float64 and about the mean, as gaps are differences of them."""
    centred = centers - centers.mean(axis=0, dtype=np.float64)
    with serial_blas:
        return centred @ centred.T


def squared_gaps(centers: np.ndarray) -> np.ndarray:
    products = inner_products(centers)
    lengths = products.diagonal()
    return np.maximum(lengths[:, None] + lengths - 2 * products, 0).astype(np.float32)


def links_between(labels: np.ndarray, space: Space, count: int) -> np.ndarray:
    """(count, count), symmetric: the weight of the edges between two labels, in both directions."""
    neighbors, weights = edge_weights(space)
    pairs = labels[:, None].astype(np.int64) * count + labels[neighbors]
    one_way = np.bincount(pairs.ravel(), weights.ravel(), count**2).reshape(count, count)
    return (one_way + one_way.T).astype(np.float32)


def hierarchy_around(labels: np.ndarray, space: Space) -> Hierarchy:
    """One that has these labels, which nothing here chose, as a level."""
    labels, rows, neighbors = compact(labels), np.arange(len(labels)), space.neighbors()[0]
    n_clusters = int(labels.max()) + 1
    if n_clusters > MOST_ARRANGED or len(labels) == 1:
        later = np.arange(1, n_clusters)
        return Hierarchy(labels, np.c_[np.where(later > 1, later + n_clusters - 2, 0), later])
    inside = np.where(labels[neighbors] == labels[:, None], neighbors, rows[:, None])
    leaves = leaves_of(space.vectors, inside, leaf_count(len(labels), 2 * n_clusters))
    pairs, of_row = np.unique(leaves.astype(np.int64) * n_clusters + labels, return_inverse=True)
    gaps, sizes = squared_gaps(cluster_means(space.vectors, of_row)), np.bincount(of_row)
    links, cluster = links_between(of_row, space, len(pairs)), pairs % n_clusters
    # Unlinked branches merge last, so each cluster is whole before it meets another.
    within = (links + 1e-3) * (cluster[:, None] == cluster)
    merges = agglomerate(gaps, within, sizes, Linkage(0.5, 0.5))
    rivals = [agglomerate(gaps, links, sizes, Linkage(1 - part, part)) for part in (0.1, 0.5, 1)]
    return Hierarchy(of_row.astype(np.int32), merges, np.array(rivals))
