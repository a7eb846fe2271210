"""The `structure` fitness."""

import math

import numpy as np

from clust import Context, PopulationMetric, Space, Truth
from clust.kernels import silhouette_samples
from clust.threads import map_blocks
from clust_plugins.standard.borders import clearances, leaks
from clust_plugins.standard.one_group import is_one_group

_NEIGHBORS = 15
#: A cluster that leaks far less than this share of its edges is cleanly separated.
_CLEAN_LEAK = 0.002
#: Fewer items than this can be each other's nearest neighbours by chance.
_CLEAN_SIZE = 5


class Structure(PopulationMetric):
    """Rewards partitions that say much, and whose borders are really in the data.

    It is a product of five terms, all measured in the reference space:

    - cohesion: the mean signed root of the silhouettes, so that a few tight items count little;
    - clearance: how far items stand from their cluster's border, up to two deviations;
    - information: the entropy of the cluster sizes;
    - a discount for tiling, as cutting a low-dimensional cloud into cells also yields entropy;
    - a discount for splinters: clusters that are small and not cleanly separated.

    A cleanly separated cluster, one that no edge of the graph leaves, has full clearance whatever
    its shape.

    With K fixed there is no level to choose. Cohesion is then multiplied by the evenness of the
    sizes and by how few edges of the graph run between clusters, so the scale differs.

    One cluster beats everything if the data could be a single Gaussian, and is undefined if not.
    """

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        space, asked = context.reference, context.asked_clusters
        neighbors = space.neighbors(_NEIGHBORS)[0]
        silhouettes, rivals = silhouette_samples(space.vectors, population)

        def score(at: int, _stop: int) -> float:
            labels = population[at]
            if not labels.any():
                return math.inf if is_one_group(space.vectors) else math.nan
            roots = np.copysign(np.sqrt(np.abs(silhouettes[at])), silhouettes[at])
            cohesion = max(float(roots.mean(dtype=np.float64)), 0.01)
            if asked and asked[0] == asked[1]:
                return cohesion * _cut_quality(labels, neighbors)
            return cohesion * _level_quality(labels, neighbors, space, rivals[at])

        return np.array(map_blocks(score, len(population), 1))


def _cut_quality(labels: np.ndarray, neighbors: np.ndarray) -> float:
    """For partitions with the same K: even sizes, and few edges between clusters."""
    sizes = np.bincount(labels)
    shares = sizes / len(labels)
    evenness = 1 / np.sum(shares**2) / len(sizes)
    # An item looks no further than a quarter of its cluster, so being small costs nothing.
    leak = np.sum(shares * leaks(neighbors, labels, np.maximum(sizes // 4, 2)))
    return float(evenness**2.4 * (1 + leak / 0.03) ** -1.6)


def _level_quality(
    labels: np.ndarray, neighbors: np.ndarray, space: Space, rivals: np.ndarray
) -> float:
    """Comparable between partitions of any K."""
    sizes = np.bincount(labels)
    shares = sizes / len(labels)
    clean = np.exp(-leaks(neighbors, labels, sizes - 1) / _CLEAN_LEAK) * (sizes >= _CLEAN_SIZE)
    clear = (
        np.bincount(labels, np.clip(clearances(space.vectors, labels, rivals) / 2, 0, 1)) / sizes
    )
    clearance = np.sum(shares * (clean + (1 - clean) * clear))
    entropy = -np.sum(shares * np.log(shares))
    variances = space.shared("variances", lambda: space.vectors.var(axis=0).astype(float) + 1e-30)
    tiling = entropy * (1 - clearance) * _silhouette_of_tiles(variances, entropy)
    splinters = np.sum((1 - clean) * np.maximum(np.sum(shares**2) - shares, 0))
    return float(clearance**1.9 * (0.3 + entropy) ** 1.4 * np.exp(-4 * tiling - 0.55 * splinters))


def _silhouette_of_tiles(variances: np.ndarray, entropy: float) -> float:
    """About what cutting one Gaussian into cells would score: much in 2 dimensions, little in 200.

    Rate-distortion theory gives the variance that the cells leave in each direction they cut.
    """
    cut = np.arange(1, len(variances) + 1)
    left = np.exp(((np.cumsum(np.log(variances)) - 2 * entropy) / cut).max())
    return float(2 * left / (np.minimum(variances, left).sum() + 2 * left))
