"""The terms of `structure`. Their exponents were fitted on a hundred labelled sets."""

import math

import numpy as np

from clust import Space
from clust.linalg import row_lengths, spaced_rows
from clust_plugins.standard.metrics.borders import clearances, leaks

#: A cluster that leaks far less than this share of its edges is cleanly separated.
_CLEAN_LEAK = 0.002
#: Fewer items than this can be each other's nearest neighbours by chance.
_CLEAN_SIZE = 5
#: A cluster under this share adds less entropy than chance moves the other terms.
_RARE_SHARE = 0.003


class Partition:
    def __init__(self, labels: np.ndarray, neighbors: np.ndarray, silhouettes: np.ndarray) -> None:
        self.labels, self.neighbors, self.sizes = labels, neighbors, np.bincount(labels)
        self.shares = self.sizes / len(labels)
        leaked = leaks(neighbors, labels, self.sizes - 1)
        self.clean = np.exp(-leaked / _CLEAN_LEAK) * (self.sizes >= _CLEAN_SIZE)
        self.roots = self.by_cluster(np.copysign(np.sqrt(np.abs(silhouettes)), silhouettes))
        self.cohesion = max(self.mean(np.maximum(self.roots, 0.6 * self.clean)), 0.01)

    def by_cluster(self, of_items: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels, of_items) / self.sizes

    def mean(self, of_clusters: np.ndarray) -> float:
        """Over the items."""
        return float(np.sum(self.shares * of_clusters))

    def among_equal_k(self) -> float:
        evenness = 1 / self.mean(self.shares) / len(self.sizes)
        # An item looks no further than a quarter of its cluster, so being small costs nothing.
        leak = self.mean(leaks(self.neighbors, self.labels, np.maximum(self.sizes // 4, 2)))
        chips = np.sum(1 - self.roots[self.sizes < _CLEAN_SIZE])
        # Even sizes are a guess that matters only where the borders leave doubt.
        doubt = 1 - self.mean(self.clean) ** 8
        discount = (1 + leak / 0.03) ** -1.6 * math.exp(-5 * chips)
        return self.cohesion * evenness ** (2.8 * doubt) * discount

    def among_any_k(self, space: Space, rivals: np.ndarray) -> float:
        clear = self.by_cluster(np.clip(clearances(space.vectors, self.labels, rivals) / 2, 0, 1))
        doubt = 1 - self.clean
        clearance = self.mean(self.clean + doubt * clear)
        entropy = self.mean(-np.log(self.shares))
        # Small cells find chance gaps, which pass for clear borders.
        chance = entropy * (1 - clearance) + 5 * self.mean(self.sizes**-0.5)
        tiling = chance * _silhouette_of_tiles(space, entropy)
        splinters = np.sum(doubt * np.maximum(self.mean(self.shares) - self.shares, 0))
        discount = math.exp(-2.5 * tiling - 0.8 * splinters - 2.5 * self.mean(doubt / self.sizes))
        bonus = 1 + 0.005 * self._rare_groups(space, rivals)
        return self.cohesion * clearance**3.1 * (0.3 + entropy) ** 1.75 * discount * bonus

    def _rare_groups(self, space: Space, rivals: np.ndarray) -> int:
        """Clean, rare, and outside the nearest cluster, unlike a burst of copies within it."""
        is_rare = (self.shares < _RARE_SHARE) & (self.sizes > self.neighbors.shape[1])
        found = 0
        for cluster in np.flatnonzero(is_rare & (self.clean > 0.5)):
            item = np.argmax(self.labels == cluster)
            around = space.vectors[spaced_rows(np.flatnonzero(self.labels == rivals[item]), 64)]
            offsets = row_lengths(np.vstack([space.vectors[item], around]) - around.mean(axis=0))
            found += offsets[0] > offsets[1:].max() + offsets[1:].std()
        return found


def _silhouette_of_tiles(space: Space, entropy: float) -> float:
    """About what cutting one Gaussian into cells would score: much in 2 dimensions, little in 200.

    Rate-distortion theory gives the variance that the cells leave in each direction they cut.
    """
    variances = space.shared("variances", lambda: space.vectors.var(axis=0).astype(float) + 1e-30)
    cut = np.arange(1, len(variances) + 1)
    left = np.exp(((np.cumsum(np.log(variances)) - 2 * entropy) / cut).max())
    return float(2 * left / (np.minimum(variances, left).sum() + 2 * left))
