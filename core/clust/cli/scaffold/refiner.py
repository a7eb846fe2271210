import numpy as np

from clust import Context, Features, Float, Refiner, option


class Example(Refiner):
    """Evens out the spread of the columns."""

    strength: float = option(
        0.5, "0 changes nothing, 1 makes all equal", low=0, high=1, search=Float(0, 1)
    )

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        # Attributes that end in an underscore are saved with the run.
        spread = features.values.std(axis=0, dtype=np.float64)
        self.scale_ = np.where(spread > 0, spread, 1) ** self.strength
        return self.transform(features, context)

    def transform(self, features: Features, context: Context) -> np.ndarray:
        # Optional: without it, a new item gets the label of its nearest fitted ones.
        return features.values / self.scale_
