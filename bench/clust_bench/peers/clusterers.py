"""The peers of the quality suite. What one calls noise gets the nearest other point's label."""

import random
from typing import NamedTuple

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.preprocessing import normalize

from clust.kernels import knn_graph
from clust.partitions import absorb


class WithNoise(NamedTuple):
    """Labels with -1 for noise, and the rows that they were found in."""

    labels: np.ndarray
    rows: np.ndarray


def filled(found: np.ndarray | WithNoise) -> np.ndarray:
    """A label for every row. Call it off the clock, as it is no part of the peer's work."""
    if not isinstance(found, WithNoise):
        return found
    kept = found.labels >= 0
    return absorb(found.labels, kept, found.rows) if kept.any() else np.zeros_like(found.labels)


def _umap(x: np.ndarray) -> np.ndarray:
    from umap import UMAP

    # With a seed, umap-learn would run on one thread.
    metric, width = "cosine" if x.shape[1] >= 64 else "euclidean", min(10, x.shape[1])
    return UMAP(n_neighbors=15, n_components=width, min_dist=0, metric=metric).fit_transform(x)


def hdbscan(x: np.ndarray, _n_classes: int = 0, _seed: int = 0) -> WithNoise:
    return WithNoise(HDBSCAN(min_cluster_size=max(5, len(x) // 200), copy=True).fit_predict(x), x)


def umap_hdbscan(x: np.ndarray, _n_classes: int = 0, _seed: int = 0) -> WithNoise:
    return hdbscan(_umap(x))


def kmeans(x: np.ndarray, n_classes: int, seed: int) -> np.ndarray:
    return KMeans(n_classes, n_init=10, random_state=seed).fit_predict(x)


def evoc(x: np.ndarray, _n_classes: int, seed: int | None) -> WithNoise:
    from evoc import EVoC

    rows = normalize(x)
    return WithNoise(EVoC(random_state=seed).fit_predict(rows), rows)


def quickest_evoc(x: np.ndarray, _n_classes: int, _seed: int) -> WithNoise:
    """Without a seed, EVoC uses its threads more freely, and its result varies."""
    return evoc(x, 0, None)


def leiden(x: np.ndarray, _n_classes: int, seed: int) -> np.ndarray:
    """By modularity, on the graph of 15 neighbours."""
    from igraph import Graph

    neighbors = knn_graph(x, 15, metric="euclidean")[0]
    edges = np.c_[np.arange(len(x)).repeat(15), neighbors.ravel()]
    random.seed(seed)
    return np.array(Graph(len(x), edges).simplify().community_leiden("modularity").membership)


def plscan(x: np.ndarray, _n_classes: int, _seed: int) -> WithNoise:
    from fast_hdbscan import PLSCAN

    return WithNoise(PLSCAN().fit_predict(x), x)


def genie(x: np.ndarray, n_classes: int, _seed: int) -> np.ndarray:
    from genieclust import Genie

    return Genie(n_classes).fit_predict(x)
