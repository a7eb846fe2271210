"""The `kmeans` assigner."""

from typing import Self

import numpy as np

from clust import Assigner, Assignment, Context, Features, option
from clust.algorithms.kmeans import kmeans
from clust.linalg import unit_rows
from clust.partitions import nearest_row


class KMeans(Assigner):
    """Lloyd's k-means from greedy k-means++ starts; on unit rows under the cosine distance."""

    takes_sample = True
    merges_bursts = True

    restarts: int = option(10, "Runs, of which the tightest is kept", low=1)
    max_iter: int = option(100, "The most steps in a run", low=1)

    def quick(self) -> Self:
        return self.replace(restarts=1, max_iter=min(self.max_iter, 10))

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        rows = _rows(features)
        self.mean_ = rows.mean(axis=0)
        self.scale_ = float(np.abs(rows - self.mean_).max()) or 1.0
        labels, self.centers_ = kmeans(
            self._scaled(rows),
            context.n_clusters,
            context.rng(),
            restarts=self.restarts,
            max_iter=self.max_iter,
        )
        return Assignment(labels)

    def predict(self, features: Features, context: Context) -> Assignment:
        return Assignment(nearest_row(self.centers_, self._scaled(_rows(features))))

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.mean_) / self.scale_).astype(np.float32)


def _rows(features: Features) -> np.ndarray:
    rows = features.values.astype(np.float64)
    return unit_rows(rows) if features.distance == "cosine" else rows
