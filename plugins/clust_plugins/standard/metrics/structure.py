"""The `structure` fitness."""

import math

import numpy as np

from clust import Context, PopulationMetric, Space, Truth
from clust.algorithms.leaves import leaf_count
from clust.algorithms.levels import Splits
from clust.algorithms.repeats import repeated_rows
from clust.algorithms.working_space import working_space
from clust.threads import serial_blas
from clust_plugins.standard.grouping.clouds import is_one_cloud
from clust_plugins.standard.grouping.consensus import Forest

#: The graph weight, balance and spanning of the trees that it consults.
_SHAPES = (0.25, 1.0, 0.0), (1.0, 0.8, 0.6)


class Structure(PopulationMetric):
    """How well the clusters match the groups that the data's shape suggests, from 0 to 1.

    Two trees over the reference space are rated merge by merge, which tells how likely any two
    items are to belong together. The score is the adjusted Rand index against those chances. It
    depends on the data and the partition alone, and is undefined for one cluster.
    """

    accepts_consensus = True

    def evident_clusters(self, context: Context) -> int | None:
        """Where the distinct rows show no groups but a few of them fill the input, those are."""
        space = context.reference

        def porosity() -> float:
            hierarchy, n_clusters = _forest(space).agreed(_SHAPES, 4, 0, None)
            return min(map(Splits(hierarchy, space).porosity, (2, max(n_clusters, 2))))

        if not space.shared("is one cloud", lambda: is_one_cloud(space, porosity)):
            return None
        return int(repeated_rows(context).sum()) or 1

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        scores = np.full(len(population), math.nan)
        for at in np.flatnonzero(population.any(axis=1)):
            scores[at] = _agreement(population[at], _forest(context.reference))
        return scores


def _forest(reference: Space) -> Forest:
    return Forest.of(working_space(reference), leaf_count(len(reference)))


def _agreement(labels: np.ndarray, forest: Forest) -> float:
    affinity = forest.shared("affinity", lambda: forest.affinity(_SHAPES).astype(float))
    count, n_clusters = len(affinity), labels.max() + 1
    cells = forest.leaves.of_row.astype(np.int64) * n_clusters + labels
    shares = np.bincount(cells, minlength=count * n_clusters).reshape(count, -1) / len(labels)
    with serial_blas:
        near = affinity @ shares
    both, alike = np.sum(near * shares), np.sum(near.sum(axis=1) * shares.sum(axis=1))
    joined = np.square(shares.sum(axis=0)).sum()
    return float((both - alike * joined) / ((alike + joined) / 2 - alike * joined))
