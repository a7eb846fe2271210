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

    One cluster beats everything if the data could be a single Gaussian, and is undefined if not.
    """

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        space = context.reference
        neighbors = space.neighbors(_NEIGHBORS)[0]
        silhouettes, rivals = silhouette_samples(space.vectors, population)

        def score(at: int, _stop: int) -> float:
            return _structure(space, neighbors, population[at], silhouettes[at], rivals[at])

        return np.array(map_blocks(score, len(population), 1))


def _structure(
    space: Space,
    neighbors: np.ndarray,
    labels: np.ndarray,
    silhouettes: np.ndarray,
    rivals: np.ndarray,
) -> float:
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return math.inf if is_one_group(space.vectors) else math.nan

    def by_cluster(values: np.ndarray) -> np.ndarray:
        return np.bincount(labels, values) / sizes

    def mean(of_clusters: np.ndarray) -> float:
        return max(float(np.sum(shares * of_clusters)), 0)

    shares = sizes / len(labels)
    clean = np.exp(-leaks(neighbors, labels, sizes) / _CLEAN_LEAK) * (sizes >= _CLEAN_SIZE)
    clear = by_cluster(np.clip(clearances(space.vectors, labels, rivals) / 2, 0, 1))
    variances = space.shared("variances", lambda: space.vectors.var(axis=0).astype(float) + 1e-30)
    cohesion = mean(by_cluster(np.copysign(np.sqrt(np.abs(silhouettes)), silhouettes)))
    clearance, entropy = mean(clean + (1 - clean) * clear), mean(-np.log(shares))
    tiling = entropy * (1 - clearance) * _silhouette_of_tiles(variances, entropy)
    splinters = np.sum((1 - clean) * np.maximum(mean(shares) - shares, 0))
    return (
        cohesion * clearance**1.9 * (0.3 + entropy) ** 1.35 * math.exp(-4 * tiling - splinters / 2)
    )


def _silhouette_of_tiles(variances: np.ndarray, entropy: float) -> float:
    """About what cutting one Gaussian into cells would score: much in 2 dimensions, little in 200.

    Rate-distortion theory gives the variance that the cells leave in each direction they cut.
    """
    cut = np.arange(1, len(variances) + 1)
    left = np.exp(((np.cumsum(np.log(variances)) - 2 * entropy) / cut).max())
    return float(2 * left / (np.minimum(variances, left).sum() + 2 * left))
