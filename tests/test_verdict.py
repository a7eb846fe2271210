"""The verdict, the stability and the hierarchy of a default run."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.metrics import adjusted_rand_score as ari
from tests.fixtures.results import blobs

import clust
from clust import Pipeline
from clust.algorithms.graph import fuzzy_weights
from clust_bench.fitting.folds import held_out


def clouds():
    rng = np.random.default_rng(0)
    yield rng.standard_t(3, (800, 5))
    yield rng.normal(size=(600, 6)) / np.sqrt(rng.chisquare(4, (600, 1)))
    yield rng.lognormal(size=(1000, 1))
    yield pd.DataFrame(rng.permuted(load_wine().data, axis=0)).add_prefix("c")
    yield pd.DataFrame({"spend": rng.lognormal(size=700), "town": rng.choice(list("abc"), 700)})
    town = rng.choice(["Bern", "Graz", "Lyon", None], 400, p=[0.4, 0.3, 0.25, 0.05])
    yield pd.DataFrame(rng.normal(size=(400, 3))).add_prefix("c").assign(town=town)


@pytest.mark.parametrize("x", list(clouds()))
def test_a_cloud_has_no_groups(x):
    model = Pipeline().fit(x)
    assert (model.n_clusters_, model.verdict_) == (1, "none")
    assert math.isnan(model.scores_["structure"])


@pytest.mark.parametrize("n_groups", [1, 2])
def test_the_steps_of_a_skewed_count_are_not_groups(n_groups):
    rng, truth = np.random.default_rng(0), np.arange(800) % n_groups
    frame = pd.DataFrame({"days": rng.exponential(90, 800).round()})
    frame["orders"] = np.ceil(rng.lognormal(0.5 + 4 * truth, 1 - 0.4 * truth))
    frame["spend"] = rng.lognormal(6 + 5 * truth)
    assert ari(truth, Pipeline().fit_predict(frame)) > 0.95


def test_clusters_that_only_divide_a_cloud_are_doubted():
    model = Pipeline(n_clusters=5).fit(np.random.default_rng(0).random((600, 6)))
    assert model.verdict_ == "none"
    assert model.confidence_.max() < 0.5
    assert model.stability_ < 0.6


def test_plain_groups_are_clear_and_stable():
    model = Pipeline().fit(blobs([100] * 4)[0])
    assert (model.verdict_, model.stability_) == ("clear", pytest.approx(1, abs=0.02))
    assert np.median(model.confidence_) > 0.95


@pytest.mark.parametrize("count", [9, 40])
def test_cuts_through_plain_groups_are_weak(count):
    x = blobs([300] * 4, 2, spread=15)[0]
    assert Pipeline(n_clusters=count).fit(x).verdict_ == "weak"


def test_the_clusters_that_touch_are_the_unstable_ones():
    x = np.random.default_rng(0).normal(size=(900, 6))
    x[:, 0] += np.repeat([0, 2.5, 40], 300)
    model = Pipeline(n_clusters=3).fit(x)
    stability = model.run_.model.cluster_stability[model.labels_[[0, 300, 600]]]
    assert stability[:2].max() < 0.92 < 0.98 < stability[2]


@pytest.mark.parametrize("rare", [10, 25])
def test_a_rare_group_beside_a_cloud_is_found(rare):
    x = np.random.default_rng(0).normal(size=(10_000 + rare, 2))
    x[-rare:, 0] += 20
    assert np.bincount(Pipeline().fit_predict(x)).tolist() == [10_000, rare]


@pytest.mark.parametrize("seed", range(3))
def test_one_column_can_hold_groups(seed):
    truth = np.repeat(range(4), [500, 300, 150, 50])
    x = 2.3 * truth + np.random.default_rng(seed).normal(0, 0.4, 1000)
    assert ari(truth, Pipeline().fit_predict(x[:, None])) > 0.95


@pytest.mark.parametrize("width", [3, 11, 27])
def test_two_groups_along_one_of_many_columns_are_found(width):
    x, truth = np.random.default_rng(1).normal(size=(600, width)), np.repeat([0, 1], 300)
    x[:, 0] += 5 * truth
    assert ari(truth, Pipeline().fit_predict(x)) > 0.9


def test_groups_in_uncorrelated_columns_are_found():
    x, truth = blobs([60] * 6, 5, spread=3)
    whitened = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0]
    assert ari(truth, Pipeline().fit_predict(whitened)) > 0.9


def test_faint_groups_of_unit_vectors_are_found_and_their_borders_doubted():
    x, truth = blobs([300] * 10, 384, spread=0.16)
    model = Pipeline().fit(x / np.linalg.norm(x, axis=1, keepdims=True))
    assert 9 <= model.n_clusters_ <= 11
    assert ari(truth, model.labels_) > 0.67
    is_right = pd.crosstab(model.labels_, truth).idxmax(axis=1).to_numpy()[model.labels_] == truth
    assert model.confidence_[~is_right].mean() < 0.85 * model.confidence_[is_right].mean()


@pytest.mark.parametrize("seed", range(3))
def test_noisy_moons(seed):
    x, truth = make_moons(1000, noise=0.1, random_state=seed)
    assert ari(truth, Pipeline().fit_predict(x)) > 0.97


def test_one_more_row_or_another_seed_changes_little():
    x = load_digits().data
    first, *others = (Pipeline(random_state=n).fit_predict(x[: 1790 + n]) for n in range(4))
    for labels in others:
        assert labels.max() == first.max()
        assert ari(first, labels[:1790]) > 0.95


def test_one_more_row_does_not_change_the_distance():
    x = load_digits().data
    models = (Pipeline().fit(x[:n]) for n in range(1000, 1003))
    assert {model.run_.record()["distance"] for model in models} == {"euclidean"}


@pytest.mark.parametrize("copies", [8, 300])
@pytest.mark.parametrize("width", [2, 32])
def test_copies_of_a_far_row_leave_the_other_groups_alone(width, copies):
    x, truth = blobs([150] * 4, width, spread=15 if width == 2 else 2)
    labels = Pipeline().fit_predict(np.vstack([x, np.full((copies, width), 500)]))
    assert ari(np.r_[truth, [4] * copies], labels) == 1


def test_levels_nest_are_saved_and_keep_their_scores(tmp_path):
    model = Pipeline().fit(load_digits().data[:700])
    model.save(tmp_path / "run")
    hierarchy, count = clust.load(tmp_path / "run").hierarchy_, model.n_clusters_
    assert ari(hierarchy.cut(count), model.labels_) == 1
    for k in range(1, 25):
        assert len(set(zip(hierarchy.cut(k), hierarchy.cut(k + 1), strict=True))) == k + 1
    level = model.run_.model.levels[0]
    recut = model.recut(level.n_clusters)
    assert recut.scores_["structure"] == pytest.approx(level.score)
    assert recut.recut(count).scores_["structure"] == pytest.approx(model.scores_["structure"])
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert record["verdict"] == model.verdict_
    table = pd.read_csv(tmp_path / "run" / "clusters.csv")
    assert list(table)[:5] == ["cluster", "name", "parent", "size", "stability"]
    assert table["size"].tolist() == np.bincount(model.labels_).tolist()


def test_too_many_clusters_to_arrange_get_no_levels_and_no_stability():
    x = np.random.default_rng(0).random((3001, 3))
    model = Pipeline(refiner=[], assigner="kmeans", n_clusters=len(x)).fit(x)
    assert math.isnan(model.stability_)
    assert not model.run_.model.levels


def test_a_new_row_is_labelled_at_the_rate_of_the_first_release():
    weights = fuzzy_weights(np.sqrt([[1.0, 2, 6]]), fixed_rate=True)
    assert weights[0] == pytest.approx(np.exp([0, -1, -5]))


def test_a_few_large_classes_of_embeddings_stay_whole(shared_data):
    stored = np.load(shared_data / "corpus" / "text" / "agnews.npz")
    with held_out("agnews"):
        assert ari(stored["y"], Pipeline().fit_predict(stored["x"])) > 0.5
