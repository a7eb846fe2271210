"""The `pca` refiner."""

import numpy as np

from clust import Choice, Context, Features, Projection, Refiner, option


class Pca(Refiner):
    """Keeps the directions of greatest variance; of unit rows under the cosine distance."""

    distance = None
    takes_sample = True

    width: int = option(
        32, "The most dimensions to keep", low=1, high=256, search=Choice(8, 16, 32, 64)
    )
    whiten: bool = option(False, "Give every kept direction the same variance")

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        # A space already lies on its principal axes, widest first.
        self.projection_ = vars(features.space.projection)
        vectors = features.space.vectors[:, : self.width]
        spreads = vectors.std(axis=0)
        # Directions with next to no variance hold rounding errors, which must stay small.
        floor = 1e-3 * spreads.max() or 1
        self.scales_ = np.maximum(spreads, floor) if self.whiten else np.ones_like(spreads)
        return vectors / self.scales_

    def transform(self, features: Features, context: Context) -> np.ndarray:
        return Projection(**self.projection_)(features.values)[:, : self.width] / self.scales_
