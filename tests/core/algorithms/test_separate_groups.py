import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from clust import Pipeline, Space
from clust.algorithms.separate_groups import Bursts


def with_copies(x, y, copies, noise=0.02):
    x = x.repeat(copies, axis=0)
    return x + np.random.default_rng(0).normal(0, noise, x.shape), y.repeat(copies)


@pytest.mark.parametrize("copies", [3, 6, 10, "uneven"])
def test_near_copies_change_little(copies):
    x, y = make_blobs(500, 32, centers=6, cluster_std=5, random_state=0)
    counts = np.random.default_rng(0).integers(1, 20, len(x)) if copies == "uneven" else copies
    x, y = with_copies(x, y, counts)
    model = Pipeline().fit(x)
    assert (model.n_clusters_, "tight groups" in model.run_.record()["notes"][0]) == (6, True)
    assert ari(y, model.labels_) > 0.95
    assert np.bincount(model.recut(4).labels_).min() > len(x) / 10


def test_bursts_are_the_clusters_if_nothing_shows_above_them_or_k_allows():
    centers = np.random.default_rng(0).normal(size=(250, 32))
    x, y = with_copies(centers, np.arange(250), 8)
    assert ari(y, Pipeline().fit_predict(x)) > 0.98
    x += 20 * (y[:, None] % 2)
    assert Pipeline().fit(x).n_clusters_ == 2
    assert ari(y, Pipeline(n_clusters=(2, 275)).fit_predict(x)) > 0.98


def test_one_large_group_does_not_hide_the_small_ones():
    x, y = make_blobs([10] * 150 + [200], 32, random_state=0)
    model = Pipeline().fit(x)
    assert ari(y, model.labels_) > 0.98
    assert model.recut(149).scores_["structure"] > 0.1


@pytest.mark.filterwarnings("ignore:K = 39 lies at a bound")
def test_a_range_just_short_of_the_groups_finds_most():
    x, y = make_blobs([5] * 40, 32, random_state=0)
    assert ari(y, Pipeline(n_clusters=(2, 39)).fit_predict(x)) > 0.9


def test_repeated_rows_still_decide_beside_bursts():
    x = make_blobs([5] * 60, 32, random_state=0)[0]
    labels = Pipeline(n_clusters=3).fit_predict(np.r_[x[:3].repeat(1000, axis=0), x])
    assert len(set(labels[:3000])) == 3


@pytest.mark.parametrize("dimensions", [1, 2, 4, 32])
def test_an_even_cloud_has_no_bursts(dimensions):
    random = np.random.default_rng(0)
    x = random.random((5000, dimensions)) @ random.normal(size=(dimensions, 32))
    assert Bursts.find(Space.fit(x, "euclidean"), 247) is None


@pytest.mark.slow
@pytest.mark.parametrize("width", [16, 64])
def test_the_range_of_k_widens_for_many_clean_groups(width):
    x, y = make_blobs(10_000, width, centers=500, cluster_std=0.5, random_state=0)
    assert ari(y, Pipeline().fit_predict(x)) > 0.99


@pytest.mark.slow
def test_ten_near_copies_of_real_embeddings(shared_data):
    stored = np.load(shared_data / "embeddings" / "imagewoof_small.npz")
    x = stored["x"].astype(float)
    x, y = with_copies(x, stored["y"], 10, 0.02 * x.std())
    assert ari(y, Pipeline().fit_predict(x)) > 0.8
