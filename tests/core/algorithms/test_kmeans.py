import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from clust.algorithms.kmeans import kmeans


def test_it_is_as_tight_as_scikit_learns():
    x = load_digits().data
    labels, centers = kmeans(x, 10, np.random.default_rng(0), restarts=10)
    theirs = KMeans(10, n_init=10, random_state=0).fit(x).inertia_
    assert np.sum((x - centers[labels]) ** 2) < 1.005 * theirs


def test_no_cluster_is_empty_even_among_equal_rows():
    labels, _ = kmeans(np.repeat(np.eye(2), 5, axis=0), 4, np.random.default_rng(0))
    assert set(labels) == {0, 1, 2, 3}
