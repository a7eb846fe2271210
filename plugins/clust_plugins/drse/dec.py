"""The `dec` assigner."""

from typing import Self

import numpy as np

from clust import Assigner, Assignment, Context, Features, Projection, option
from clust.algorithms.kmeans import kmeans
from clust.nn.fallback import cpu_if_gpu_fails
from clust_plugins.drse.student import probabilities, self_trained


class Dec(Assigner):
    """The head of Deep Embedded Clustering (Xie, Girshick and Farhadi, 2016), on fixed vectors.

    The centres start from k-means, then learn from their own confident assignments. The vectors
    are scaled so that items lie at about 1 from their centres, the unit of Student's t.
    """

    takes_sample = True

    epochs: int = option(20, "Passes, each with a new target", low=0)
    alpha: float = option(1.0, "Degrees of freedom of Student's t", low=1e-3)
    learning_rate: float = option(0.01, "Adam's step", low=0)
    restarts: int = option(20, "Runs of k-means, of which the tightest is the start", low=1)

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        return 32 * n_rows * n_clusters

    def quick(self) -> Self:
        return type(self)(epochs=0, alpha=self.alpha, restarts=1)

    @cpu_if_gpu_fails
    def fit_predict(self, features: Features, context: Context) -> Assignment:
        vectors = features.space.vectors
        labels, centers = kmeans(vectors, context.n_clusters, context.rng(), restarts=self.restarts)
        self.projection_ = vars(features.space.projection)
        self.unit_ = float(np.sqrt(np.square(vectors - centers[labels]).sum(axis=1).mean())) or 1.0
        self.centers_ = centers / self.unit_
        if self.epochs:
            self.centers_ = self_trained(
                vectors / self.unit_,
                self.centers_,
                self.alpha,
                self.epochs,
                self.learning_rate,
                context,
            )
        return self._assign(vectors)

    def predict(self, features: Features, context: Context) -> Assignment:
        return self._assign(Projection(**self.projection_)(features.values))

    def _assign(self, vectors: np.ndarray) -> Assignment:
        q = probabilities(self.centers_, self.alpha, vectors / self.unit_)
        return Assignment(q.argmax(axis=1), q.max(axis=1))
