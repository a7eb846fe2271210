import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

import clust
from clust import Assigner, Assignment, InputError, Pipeline
from clust.api.registry import installed
from clust.engine.config import Config
from clust.engine.plan import make_plan
from clust.engine.search.sample import sample_size

X, Y = make_blobs([4000, 1500, 400, 40, 20], 32, random_state=0)


def size(n_rows, **settings):
    plan = make_plan(Config.parse(settings), "vectors", installed(), has_labels=False)
    return sample_size(plan, n_rows)


def test_only_large_inputs_and_willing_stages_are_sampled():
    assert size(30_000) == 30_000
    assert 20_000 <= size(30_001) <= size(100_000) < size(1_000_000) < 50_000
    assert size(100_000, k=1000) == 60_000
    assert size(100_000, sample="all") == size(100_000, assigner="hdbscan") == 100_000
    assert size(100_000, assigner="hdbscan", sample=5000) == 5000


@pytest.mark.parametrize("value", [0, 99, "some", 1.5])
def test_a_bad_size_is_refused(value):
    with pytest.raises(InputError, match="sample must be"):
        Pipeline(sample=value).fit(X)


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_keeps_rare_groups(seed):
    model = Pipeline(sample=400, random_state=seed).fit(X, Y)
    assert ari(Y, model.labels_) == model.scores_["ari"] == 1
    assert "of the 5,960 distinct items" in model.run_.record()["notes"][0]
    for level in model.run_.model.levels:
        assert len(level.labels) == len(X)
        assert (np.diff(np.bincount(level.labels)) <= 0).all()


def test_overlapping_groups_lose_little():
    x, y = make_blobs(6000, 24, centers=12, cluster_std=6, random_state=1)
    whole, sampled = (ari(y, Pipeline(sample=n).fit_predict(x)) for n in ("all", 1500))
    assert whole - 0.02 < sampled < 1


def test_order_and_threads_change_nothing():
    x = make_blobs(3000, 8, centers=6, cluster_std=4, random_state=2)[0]
    order = np.random.default_rng(0).permutation(len(x))
    labels = Pipeline(sample=500, threads=1).fit_predict(x)
    assert (Pipeline(sample=500, threads=2).fit_predict(x[order]) == labels[order]).all()


def test_k_and_the_least_size_count_every_item():
    assert np.bincount(Pipeline(sample=400, n_clusters=7).fit_predict(X)).size == 7
    sizes = np.bincount(Pipeline(sample=400, min_size=300).fit_predict(X))
    assert len(sizes) == 3
    assert sizes.min() >= 300


def test_stages_that_generalise_label_the_rest():
    class BySign(Assigner):
        def fit_predict(self, features, context):
            assert len(features) < 1000
            return self.predict(features, context)

        def predict(self, features, context):
            return Assignment((features.values[:, 0] > 0).astype(int))

    x = np.random.default_rng(0).normal(size=(3000, 16))
    labels = Pipeline(refiner=[], assigner=BySign, n_clusters=2, sample=300).fit_predict(x)
    assert ari(x[:, 0] > 0, labels) == 1


def test_labels_can_steer_a_sampled_search():
    coarse = np.minimum(Y, 2)
    model = Pipeline(sample=400, fitness="ari").fit(np.repeat(X, 2, axis=0), coarse.repeat(2))
    assert model.scores_["ari"] > 0.99


def test_a_sampled_run_saves_predicts_and_recuts(tmp_path):
    model = Pipeline(sample=400).fit(X)
    model.save(tmp_path / "run")
    loaded = clust.load(tmp_path / "run")
    assert (loaded.predict(X) == model.labels_).all()
    assert (loaded.predict(X[:200] + 0.1) == model.labels_[:200]).all()
    for count in (*model.levels_, 9):
        recut = loaded.recut(count)
        assert recut.n_clusters_ == count
        assert (recut.labels_ == model.recut(count).labels_).all()


@pytest.mark.slow
@pytest.mark.parametrize("width", [16, 128])
def test_twenty_items_are_found_among_many(width):
    x, y = make_blobs([100_000, 40_000, 2000, 200, 50, 20], width, random_state=3)
    assert ari(y, Pipeline().fit_predict(x)) == 1


def test_a_small_sample_of_one_group_is_one_group():
    x = np.random.default_rng(0).normal(size=(12_000, 256))
    assert Pipeline(sample=200).fit(x).n_clusters_ == 1


def test_bursts_of_near_copies_are_no_rare_groups():
    x, y = make_blobs(8000, 32, centers=4, random_state=0)
    bursts = x[:40].repeat(20, axis=0) + np.random.default_rng(0).normal(0, 0.01, (800, 32))
    assert ari(np.r_[y, y[:40].repeat(20)], Pipeline().fit_predict(np.r_[x, bursts])) == 1


@pytest.mark.slow
def test_the_sample_grows_with_the_clusters_found():
    x, y = make_blobs(60_000, 32, centers=800, random_state=0)
    assert ari(y, Pipeline().fit_predict(x)) > 0.99
