import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from tests.fixtures.results import blobs

from clust import Pipeline
from clust.analysis.confidence import confidence
from clust.analysis.outliers import Crowding, horizon_of, outlier_fence
from clust.engine.config import Config
from clust.inputs.reading import read_input
from clust.jobs.job import Job
from clust.jobs.predicting import predict
from clust.vectors.space import Space

ASSIGNERS = [
    {"assigner": "tree"},
    {"assigner": "kmeans", "refiner": "none"},
    pytest.param({"assigner": "head", "optimizer": "none"}, marks=pytest.mark.slow),
]


@pytest.mark.parametrize("stages", ASSIGNERS)
def test_scattered_points_score_highest(stages):
    points, _ = blobs([200] * 3)
    scattered = np.random.default_rng(1).uniform(points.min(), points.max(), (30, 32))
    model = Pipeline(n_clusters=3, **stages).fit(np.vstack([points, scattered]))
    assert model.labels_.min() == 0
    assert model.outlier_[600:].min() > model.outlier_[:600].max()
    assert np.median(model.outlier_[:600]) == pytest.approx(1, abs=0.05)
    assert model.confidence_[600:].mean() < model.confidence_[:600].mean() - 0.1


@pytest.mark.parametrize("stages", ASSIGNERS)
def test_items_on_a_border_are_less_confident(stages):
    rng = np.random.default_rng(0)
    centers, truth = rng.normal(size=(10, 384)) * 0.4, np.arange(3000) % 10
    lean = np.where(np.arange(3000) < 150, 0.45, 0)[:, None]
    points = (1 - lean) * centers[truth] + lean * centers[truth - 1] + rng.normal(size=(3000, 384))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    confidence = Pipeline(n_clusters=10, **stages).fit(points).confidence_
    assert 0 <= confidence.min() <= confidence.max() <= 1
    assert roc_auc_score(lean.ravel() > 0, -confidence) > 0.95


@pytest.mark.parametrize("jitter", [1e-3, 0])
@pytest.mark.parametrize("width", [2, 384])
@pytest.mark.parametrize("stages", ASSIGNERS[:2])
def test_the_distant_row_is_the_top_outlier(stages, width, jitter):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=width) + rng.normal(size=(13, width)) * jitter
    rows[5] = rng.normal(size=width) * 5
    model = Pipeline(**stages).fit(rows)
    assert len(set(np.delete(model.labels_, 5))) == 1
    assert model.outlier_[5] > np.delete(model.outlier_, 5).max()


def test_an_assigner_that_is_always_sure_does_not_hide_a_border():
    points = np.r_[np.linspace(0, 1, 50), np.linspace(1.02, 2, 50)][:, None]
    space, labels = Space.fit(points, "euclidean"), np.repeat([0, 1], 50)
    sure = confidence(
        space.vectors, *space.neighbors(), labels, space.vectors, labels, np.ones(100)
    )
    assert set(np.argsort(sure)[:2]) == {49, 50}


def test_a_stray_beside_a_tight_cluster_outranks_a_loose_cluster():
    rng = np.random.default_rng(0)
    tight, loose = rng.normal(size=(300, 8)) * 0.1, rng.normal(size=(300, 8)) * 0.5 + 20
    outlier = Pipeline(n_clusters=2).fit(np.vstack([tight, loose, np.full((1, 8), 0.4)])).outlier_
    assert outlier.argmax() == 600


def test_small_clean_clusters_and_copies_are_confident():
    assert Pipeline(n_clusters=8).fit(blobs([4] * 8)[0]).confidence_.min() > 0.95
    assert Pipeline().fit(np.repeat(np.eye(2), 400, axis=0)).confidence_.min() == 1


def test_a_new_item_is_odd_in_a_direction_that_the_fit_never_saw():
    points, _ = blobs([20, 20], width=300)
    points[:, -1] = 0
    run = Pipeline(distance="euclidean").fit(points).run_
    new = points[:2].copy()
    new[1, -1] = 500
    labelling = predict(Job(), run, read_input(new), Config()).labelling
    assert labelling.outlier[0] == run.labelling.outlier[0]
    assert labelling.outlier[1] > 5


@pytest.mark.parametrize("n_clusters", [1, 2])
def test_new_items_far_from_all_fitted_ones_are_doubted(n_clusters):
    points, _ = blobs([100, 100], width=4)
    run = Pipeline(n_clusters=n_clusters).fit(points[::2]).run_
    near = predict(Job(), run, read_input(points[1::2]), Config())
    assert np.median(near.labelling.confidence) > 0.95
    assert near.novel.mean() <= 0.05
    assert len(near.messages) == near.novel.any()  # The note that counts those, and no other.
    far = predict(Job(), run, read_input(points[1::2] + np.eye(4)[0] * 60), Config())
    assert far.labelling.confidence.max() < 0.2
    assert far.novel.all()
    assert "(100 of 100) lie far" in far.messages[0].text


def test_a_pet_stands_out_among_varied_flowers(shared_data):
    flowers, pets = (
        np.load(shared_data / f"embeddings/{name}_small.npz")["x"] for name in ("flowers", "pets37")
    )
    listed = 0
    for draw in range(10):
        space = Space.fit(np.vstack([flowers[65 * draw :][:65], pets[draw]]), "cosine")
        graph = space.neighbors()[0], space.full_distances()
        scores = Crowding.fit(*graph, horizon_of(space)).outlier_scores(*graph)
        listed += scores[-1] > outlier_fence(scores)
        assert np.mean(scores > outlier_fence(scores)) < 0.15
    assert listed >= 9


def test_a_stray_stands_out_in_a_small_input():
    points, _ = blobs([5, 5, 5, 4, 1])
    outlier = Pipeline(distance="euclidean").fit(points).outlier_
    assert outlier[-1] > 3 > outlier[:-1].max()


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
@pytest.mark.parametrize("width", [20, 300])
def test_the_graph_gives_the_distances_of_the_whole_rows(distance, width):
    x = np.random.default_rng(0).normal(1, size=(400, width))
    space = Space.fit(x, distance)
    expected = space.distances_to(space.neighbors()[0])
    assert space.full_distances() == pytest.approx(expected, rel=1e-4)
