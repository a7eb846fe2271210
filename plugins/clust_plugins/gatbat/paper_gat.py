"""The `gat` refiner under the objective `consistency`."""

from functools import partial
from math import isqrt
from typing import Self

import numpy as np

from clust import Axis, Context, Features, Float, Head, Int
from clust.linalg import map_rows, unit_rows
from clust_plugins.gatbat.options import GatOptions

_AXES: dict[str, Axis] = {
    "n_neighbors": Int(5, 50, log=True),
    "hidden": Int(16, 768, log=True),
    "heads": Int(1, 8),
    "temperature": Float(0.05, 1.0),
    "consistency_weight": Float(0.1, 1.0),
    "entropy_weight": Float(0.1, 1.0),
    "learning_rate": Float(1e-5, 5e-3, log=True),
    "epochs": Int(10, 60),
}


class PaperGat(GatOptions):
    """Trains attention with a head for one K, to give confident labels that neighbours share."""

    @property
    def needs_n_clusters(self) -> bool:
        return True

    def with_head(self) -> Self:
        return self

    def search_space(self) -> dict[str, Axis]:
        return _AXES

    def cluster_range(self, n_items: int) -> tuple[int, int]:
        return 2, max(2, min(50, isqrt(n_items)))

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        return n_rows * (24 * (self.hidden or 768) * (self.layers + 1) + 32 * n_clusters)

    def quick(self) -> Self:
        if not self.screen:
            return self.replace(self_label_epochs=0)
        # Untrained, the network is little more than an average over its neighbours.
        return type(self)(
            objective=self.objective, n_neighbors=self.n_neighbors, hidden=64, epochs=0
        )

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        from clust_plugins.gatbat.consistency import train

        vectors, self.centers_ = train(self, features.space, context)
        return vectors

    def trained_head(self) -> Head:
        return partial(map_rows, self._probabilities)

    def _probabilities(self, vectors: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        logits = vectors @ unit_rows(self.centers_).T * self.logit_scale
        return softmax(logits, axis=1)
