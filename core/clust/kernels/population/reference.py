"""One partition at a time, in float64."""

import numpy as np

from clust.kernels.arrays import require_finite, require_range, squared_distances
from clust.kernels.population import negative_label
from clust.threads import map_blocks

_PAIRS_PER_CHUNK = 1 << 21


def _silhouettes(x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    names, own, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    silhouette, rival = np.full(len(x), np.nan), np.full(len(x), -1)
    if len(names) == 1:
        return silhouette, rival
    means = np.add.reduceat(x[np.argsort(own)], np.cumsum(sizes) - sizes) / sizes[:, None]
    spreads = np.bincount(own, np.square(x - means[own]).sum(axis=1)) / sizes

    def fill(start: int, stop: int) -> None:
        # The mean squared distance to a cluster's members is that to its mean, plus its spread.
        far = squared_distances(x[start:stop], means) + spreads
        mine = np.arange(stop - start), own[start:stop]
        size = sizes[own[start:stop]]
        inner = far[mine] * size / np.maximum(size - 1, 1)
        far[mine] = np.inf
        outer = far.min(axis=1)
        larger = np.maximum(inner, outer)
        silhouette[start:stop] = (size > 1) * (outer - inner) / np.where(larger > 0, larger, 1)
        rival[start:stop] = names[far.argmin(axis=1)]

    map_blocks(fill, len(x), max(1, _PAIRS_PER_CHUNK // len(names)))
    return silhouette, rival


def _modularity(neighbors: np.ndarray, labels: np.ndarray) -> float:
    if not neighbors.size:
        return np.nan
    own = np.unique(labels, return_inverse=True)[1]
    starts, ends = np.repeat(own, neighbors.shape[1]), own[neighbors.ravel()]
    volumes = np.bincount(np.concatenate([starts, ends]))
    return np.mean(starts == ends) - np.square(volumes / (2 * neighbors.size)).sum()


def samples(x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    require_finite("x", x)
    if (labels < 0).any():
        raise negative_label()
    x = x.astype(np.float64)
    silhouette, rival = np.empty(labels.shape, np.float32), np.empty(labels.shape, np.int64)
    for at, partition in enumerate(labels):
        silhouette[at], rival[at] = _silhouettes(x, partition)
    return silhouette, rival


def score(
    x: np.ndarray, neighbors: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    require_range("neighbors", neighbors, len(x))
    silhouette = samples(x, labels)[0].mean(axis=1, dtype=np.float64)
    return silhouette, np.array([_modularity(neighbors, partition) for partition in labels])
