"""The peers of the quality suite. What one calls noise gets the nearest other point's label."""

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

_COUNTS = range(2, 21)


def _filled(labels: np.ndarray, x: np.ndarray) -> np.ndarray:
    kept = labels >= 0
    if not kept.any():
        return np.zeros_like(labels)
    return labels[kept][pairwise_distances_argmin(x, x[kept])]


def _umap(x: np.ndarray) -> np.ndarray:
    from umap import UMAP

    # With a seed, umap-learn would run on one thread.
    return UMAP(n_neighbors=15, n_components=10, min_dist=0, metric="cosine").fit_transform(x)


def hdbscan(x: np.ndarray, _n_classes: int = 0, _seed: int = 0) -> np.ndarray:
    return _filled(HDBSCAN(min_cluster_size=max(5, len(x) // 200), copy=True).fit_predict(x), x)


def umap_hdbscan(x: np.ndarray, _n_classes: int = 0, _seed: int = 0) -> np.ndarray:
    return hdbscan(_umap(x))


def umap_kmeans(x: np.ndarray, n_classes: int, seed: int) -> np.ndarray:
    return KMeans(n_classes, n_init=10, random_state=seed).fit_predict(_umap(x))


def evoc(x: np.ndarray, _n_classes: int, seed: int) -> np.ndarray:
    from evoc import EVoC

    rows = normalize(x)
    return _filled(EVoC(random_state=seed).fit_predict(rows), rows)


def kmeans_by_silhouette(x: np.ndarray, _n_classes: int, seed: int) -> np.ndarray:
    runs = (KMeans(count, n_init=10, random_state=seed).fit_predict(x) for count in _COUNTS)
    return max(runs, key=lambda labels: silhouette_score(x, labels))


def mixture_by_bic(x: np.ndarray, _n_classes: int, seed: int) -> np.ndarray:
    rows = x.astype(np.float64)
    models = (GaussianMixture(count, random_state=seed).fit(rows) for count in (1, *_COUNTS))
    return min(models, key=lambda model: model.bic(rows)).predict(rows)
