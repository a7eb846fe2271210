import numpy as np

from clust import Pipeline, Refiner


class LastColumns(Refiner):
    def fit_transform(self, features, context):
        return features.values[:, 2:]


class CopiedColumns(Refiner):
    def fit_transform(self, features, context):
        return features.values[:, 2:].copy()


def test_a_refiner_that_returns_a_slice_counts_as_much_as_one_that_copies_it():
    x = np.random.default_rng(0).normal(size=(600, 4))
    x[::2, 0] += 9
    x[300:, 3] += 7
    sliced, copied, unrefined = (
        Pipeline(refiner=refiner, n_clusters=3).fit_predict(x).tolist()
        for refiner in (LastColumns, CopiedColumns, [])
    )
    assert sliced == copied != unrefined
