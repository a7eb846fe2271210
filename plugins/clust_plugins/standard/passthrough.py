"""The components called `none`."""

import numpy as np

from clust import Context, Encoder, Features, Optimizer, Proposals, Refiner, SearchSpace, Vectors
from clust.linalg import spaced_rows


class NoEncoder(Encoder):
    """Takes the rows of an array as they are."""

    accepts = ("vectors",)
    distance = None

    def fit_transform(self, items: Vectors, context: Context) -> np.ndarray:
        spreads = np.sort(spaced_rows(items.values, 500).astype(np.float64).std(axis=0))
        if len(spreads) > 2 and spreads[-1] > 30 * np.median(spreads) > 0:
            context.note(
                "The columns differ widely in scale, so the widest decide the result. "
                "If they have different units, use --encoder table."
            )
        return self.transform(items, context)

    def transform(self, items: Vectors, context: Context) -> np.ndarray:
        return items.values

    def output_width(self, items: Vectors) -> int:
        return items.values.shape[1]


class NoRefiner(Refiner):
    """Leaves the vectors as they are."""

    takes_sample = True

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        return features.values

    def transform(self, features: Features, context: Context) -> np.ndarray:
        return features.values


class NoOptimizer(Optimizer):
    """Keeps every option at its default. The number of clusters has to be given."""

    searches = False

    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        yield from ()
