import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from clust import Context, Features
from clust.linalg import unit_rows
from clust_plugins.lerdc.rotation import Rotation, rotate, spread_axes


def test_rotated_indicators_are_recovered_exactly():
    truth = np.random.default_rng(0).integers(6, size=4000)
    embedding = np.eye(6)[truth] / np.sqrt(np.bincount(truth)) @ ortho_group.rvs(6, random_state=0)
    rotation, context = Rotation(), Context(requested_clusters=6)
    labels = rotation.fit_predict(Features(embedding), context).labels
    assert adjusted_rand_score(truth, labels) == 1
    assert rotation.generalises
    np.testing.assert_array_equal(rotation.predict(Features(embedding), context).labels, labels)


def test_the_cost_is_the_distance_to_the_indicators_and_never_rises():
    rows = unit_rows(np.random.default_rng(0).standard_normal((200, 5)))
    turns = [rotate(rows, spread_axes(rows, 0), steps) for steps in range(1, 12)]
    assert np.all(np.diff([turn.cost for turn in turns]) <= 1e-9)
    last = turns[-1]
    assert last.cost < turns[0].cost
    assert last.cost == pytest.approx(np.sum((np.eye(5)[last.labels] - rows @ last.axes.T) ** 2))


@pytest.mark.parametrize("width", [2, 3, 9])
def test_other_vectors_are_embedded_first(width):
    centers = np.outer([10, 30, 50], np.ones(width))
    points, truth = make_blobs(90, centers=centers, random_state=0)
    rotation = Rotation()
    labels = rotation.fit_predict(Features(points), Context(requested_clusters=3)).labels
    assert adjusted_rand_score(truth, labels) == 1
    assert not rotation.generalises


@pytest.mark.parametrize("seed", range(4))
def test_no_cluster_stays_empty(seed):
    embedding = np.linalg.qr(np.random.default_rng(seed).standard_normal((30, 24)))[0]
    found = Rotation(restarts=1).fit_predict(Features(embedding), Context(requested_clusters=24))
    assert len(set(found.labels)) == 24


def test_unfitted_it_promises_nothing_for_new_items():
    assert Rotation().generalises is False
