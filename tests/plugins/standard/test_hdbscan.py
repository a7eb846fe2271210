import numpy as np
import pytest
from sklearn.cluster import HDBSCAN
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from clust import Context, Features, Pipeline
from clust_plugins.standard.assigners.hdbscan import Hdbscan

BLOBS = make_blobs(400, 4, centers=5, cluster_std=0.4, random_state=1)


def pipeline(**arguments):
    return Pipeline(refiner=[], assigner="hdbscan", optimizer="none", **arguments)


@pytest.mark.parametrize(
    "points",
    [
        BLOBS[0],
        make_moons(400, noise=0.09, random_state=0)[0],
        make_blobs(500, centers=9, random_state=0)[0],
    ],
    ids=["far blobs", "moons", "touching blobs"],
)
@pytest.mark.parametrize("min_samples", [1, 5])
def test_it_agrees_with_scikit_learn(points, min_samples):
    options = {"min_cluster_size": 12, "min_samples": min_samples}
    labels = Hdbscan(**options).fit_predict(Features(points), Context()).labels
    expected = HDBSCAN(**options, copy=True).fit_predict(points)
    assert labels.max() == expected.max()
    assert adjusted_rand_score(expected, labels) > 0.97


def test_it_needs_no_k():
    assert pipeline().fit(*BLOBS).scores_["ari"] == 1


@pytest.mark.parametrize("n_clusters", [2, 4, 9, 150])
def test_it_obeys_a_k_that_is_given(n_clusters):
    assert pipeline(n_clusters=n_clusters).fit(BLOBS[0]).n_clusters_ == n_clusters
    assert pipeline().fit(BLOBS[0]).recut(n_clusters).n_clusters_ == n_clusters


@pytest.mark.parametrize("count", [2, 3, 8])
def test_too_few_rows_for_a_cluster_make_one(count):
    assert pipeline().fit(BLOBS[0][:count]).n_clusters_ == 1


def test_rows_on_one_spot_stay_together():
    labels = Hdbscan().fit_predict(Features(np.eye(3).repeat(40, axis=0)), Context()).labels
    assert adjusted_rand_score(np.arange(120) // 40, labels) == 1


def test_min_size_counts_copies():
    points = make_blobs(90, 4, centers=3, cluster_std=0.3, random_state=0)[0]
    assert pipeline(min_size=100).fit(points.repeat(10, axis=0)).n_clusters_ == 3


def test_a_piece_joins_its_nearest_point_and_not_the_nearest_mean():
    rng = np.random.default_rng(0)
    line = np.linspace([0, 0], [40, 0], 400)
    near, far = rng.normal([0, 2.5], 0.2, (100, 2)), rng.normal([15, 9], 0.2, (100, 2))
    labels = pipeline(n_clusters=2).fit_predict(np.vstack([line, near, far]))
    assert labels[0] == labels[400] != labels[500]
