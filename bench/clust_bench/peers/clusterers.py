"""The peers of the quality suite. What one calls noise gets the nearest other point's label."""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

from clust.partitions import absorb

_COUNTS = range(2, 21)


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
    return UMAP(n_neighbors=15, n_components=10, min_dist=0, metric="cosine").fit_transform(x)


def hdbscan(x: np.ndarray, _n_classes: int = 0, _seed: int = 0) -> WithNoise:
    return WithNoise(HDBSCAN(min_cluster_size=max(5, len(x) // 200), copy=True).fit_predict(x), x)


def umap_hdbscan(x: np.ndarray, _n_classes: int = 0, _seed: int = 0) -> WithNoise:
    return hdbscan(_umap(x))


def umap_kmeans(x: np.ndarray, n_classes: int, seed: int) -> np.ndarray:
    return KMeans(n_classes, n_init=10, random_state=seed).fit_predict(_umap(x))


def evoc(x: np.ndarray, _n_classes: int, seed: int | None) -> WithNoise:
    from evoc import EVoC

    rows = normalize(x)
    return WithNoise(EVoC(random_state=seed).fit_predict(rows), rows)


def quickest_evoc(x: np.ndarray, _n_classes: int, _seed: int) -> WithNoise:
    """Without a seed, EVoC uses its threads more freely, and its result varies."""
    return evoc(x, 0, None)


def kmeans_by_silhouette(x: np.ndarray, _n_classes: int, seed: int) -> np.ndarray:
    runs = (KMeans(count, n_init=10, random_state=seed).fit_predict(x) for count in _COUNTS)
    return max(runs, key=lambda labels: silhouette_score(x, labels))


def mixture_by_bic(x: np.ndarray, _n_classes: int, seed: int) -> np.ndarray:
    rows = x.astype(np.float64)
    models = (GaussianMixture(count, random_state=seed).fit(rows) for count in (1, *_COUNTS))
    return min(models, key=lambda model: model.bic(rows)).predict(rows)
