"""The components called `none`."""

import numpy as np

from clust import Context, Encoder, Features, Optimizer, Proposals, Refiner, SearchSpace, Vectors


class NoEncoder(Encoder):
    """Takes the rows of an array as they are."""

    accepts = ("vectors",)
    distance = None

    def transform(self, items: Vectors, context: Context) -> np.ndarray:
        return items.values


class NoRefiner(Refiner):
    """Leaves the vectors as they are."""

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        return features.values

    def transform(self, features: Features, context: Context) -> np.ndarray:
        return features.values


class NoOptimizer(Optimizer):
    """Keeps every option at its default. The number of clusters has to be given."""

    searches = False

    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        yield from ()
