"""The silhouette and the modularity, which need no labels."""

from typing import ClassVar

import numpy as np

from clust import Context, PopulationMetric, Truth
from clust.algorithms.silhouette import mean_silhouette
from clust.kernels import score_population
from clust.linalg import map_rows, unit_rows

_NEIGHBORS, _SAMPLE = 10, 2000


class _KernelScore(PopulationMetric):
    _output: ClassVar[int]

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        space = context.reference
        neighbors = space.neighbors(_NEIGHBORS)[0]
        return score_population(space.vectors, neighbors, population)[self._output]


class Silhouette(PopulationMetric):
    """The mean silhouette of the encoder's output under the run's distance, as in scikit-learn.

    Past 2,000 distinct rows, the Euclidean one is estimated from about so many.
    """

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        space, items = context.reference, context.row_of_item
        if space.distance == "cosine":
            values = space.values
            if items is not None and len(items) > len(space):
                values, population = values[items], population[:, items]
            # Between unit rows, the squared distance is twice the cosine's.
            rows = map_rows(lambda some: unit_rows(some.astype(np.float32)), values)
            return score_population(rows, np.empty((len(rows), 0), np.int32), population)[0]

        def vectors_of(rows: np.ndarray) -> np.ndarray:
            return space.projection.scaled(space.values[rows])

        counts = context.rows.counts if context.rows else None
        return np.array([mean_silhouette(vectors_of, each, _SAMPLE, counts) for each in population])


class SquaredSilhouette(_KernelScore):
    """The mean silhouette under squared distance in the reference space, which is quicker."""

    _output = 0


class Modularity(_KernelScore):
    """The share of the edges to each item's 10 nearest that stay in its cluster, less chance."""

    _output = 1
