"""The `structure` fitness."""

import math

import numpy as np

from clust import Context, PopulationMetric, Space, Truth
from clust.kernels import silhouette_samples
from clust.threads import map_ordered
from clust_plugins.standard.borders import clearances, leaks
from clust_plugins.standard.one_group import is_one_group


class Structure(PopulationMetric):
    """Rewards partitions that say much, with borders that are really in the data."""

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        space = context.reference
        neighbors = space.neighbors(15)[0]
        silhouettes, rivals = silhouette_samples(space.vectors, population)
        return np.array(
            list(
                map_ordered(
                    lambda parts: _score(space, neighbors, *parts),
                    zip(population, silhouettes, rivals, strict=True),
                )
            )
        )


def _score(
    space: Space,
    neighbors: np.ndarray,
    labels: np.ndarray,
    silhouettes: np.ndarray,
    rivals: np.ndarray,
) -> float:
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return math.inf if is_one_group(space.vectors) else math.nan
    shares = sizes / len(labels)
    sq = max(float(np.mean(np.sign(silhouettes) * np.sqrt(np.abs(silhouettes)))), 0)
    z = clearances(space.vectors, labels, rivals).clip(0, 1).mean()
    leak = leaks(neighbors, labels, sizes)
    return sq * z**1.2 * (1 - (leak * shares).sum()) ** 2 * (1 - (shares * np.log(shares)).sum())
