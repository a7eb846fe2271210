"""The two label-free scores that the `score_population` kernel gives."""

from typing import ClassVar

import numpy as np

from clust import Context, PopulationMetric, Truth
from clust.kernels import score_population

_NEIGHBORS = 10


class _KernelScore(PopulationMetric):
    _output: ClassVar[int]

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        space = context.reference
        neighbors = space.neighbors(_NEIGHBORS)[0]
        return score_population(space.vectors, neighbors, population)[self._output]


class Silhouette(_KernelScore):
    """The mean silhouette under squared distance; on embeddings, the cosine silhouette."""

    _output = 0


class Modularity(_KernelScore):
    """The share of the edges to each item's 10 nearest that stay in its cluster, less chance."""

    _output = 1
