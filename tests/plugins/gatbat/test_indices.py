import math
from dataclasses import astuple

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from clust import Context, Features, Pipeline, Space, Truth, Vectors
from clust.api.registry import installed
from clust_plugins.gatbat.indices import Composite, Internal, Terms, measure


def blobs(spread=1.0):
    return make_blobs(200, 5, centers=4, cluster_std=spread, random_state=0)


def terms(points, labels):
    return measure(labels, Space.fit(points, "euclidean"))


def test_each_term_matches_a_plain_version():
    points, labels = blobs(4.0)
    around = labels[metrics.pairwise_distances(points).argsort(axis=1)[:, :11]]
    shares = np.eye(4)[around].mean(axis=1)
    means = np.array([points[labels == c].mean(axis=0) for c in range(4)])
    squared, variance = ((points - means[labels]) ** 2).sum(axis=1), points.var(axis=0).sum()
    expected = Terms(
        silhouette=metrics.silhouette_score(points, labels),
        entropy=entropy(shares, axis=1).mean() / math.log(4),
        stability=(around[:, 1:] == labels[:, None]).mean(),
        unsure=(shares.max(axis=1) < 0.6).mean(),
        compactness=1 / (1 + np.mean([squared[labels == c].mean() for c in range(4)]) / variance),
        davies_bouldin=metrics.davies_bouldin_score(points, labels),
        coverage=(squared <= variance).mean(),
    )
    assert astuple(terms(points, labels)) == pytest.approx(astuple(expected), abs=1e-4)


def test_the_indices_span_their_stated_ranges():
    best, worst = Terms(1, 0, 1, 0, 1, 0, 1), Terms(-1, 1, 0, 1, 0, math.inf, 0)
    assert (worst.sehi, best.sehi) == pytest.approx((-0.34, 0.8725))
    assert (worst.uci, best.uci) == pytest.approx((-0.2, 1))


def test_tighter_blobs_are_more_compact():
    assert terms(*blobs(0.5)).compactness > terms(*blobs(2.0)).compactness


def test_units_change_nothing():
    points, labels = blobs(3.0)
    expected = pytest.approx(astuple(terms(points, labels)), abs=1e-5)
    assert astuple(terms(100 * points, labels)) == expected


def test_true_labels_beat_shuffled_ones():
    points, labels = blobs()
    true, shuffled = (
        terms(points, labels),
        terms(points, np.random.default_rng(0).permutation(labels)),
    )
    assert true.sehi > shuffled.sehi + 0.3
    assert true.uci > shuffled.uci + 0.3


def test_a_single_cluster_has_no_score_and_never_wins():
    points, labels = blobs()
    assert math.isnan(terms(points, 0 * labels).sehi)
    model = Pipeline(refiner=[], assigner="kmeans", fitness="sehi+uci", n_clusters=(1, 9))
    assert model.fit(points).n_clusters_ > 1


def collapse(self, features, context):
    """Maps a random partition to four points, which looks perfect in its own output."""
    return np.eye(4)[context.rng().integers(4, size=len(features))]


def test_a_refiner_cannot_game_the_fitness(monkeypatch):
    points = blobs()[0]
    honest = Pipeline(refiner="none", assigner="kmeans", fitness="sehi+uci", n_clusters=4)
    true_score = honest.fit(points).scores_["sehi+uci"]
    stub = installed().load("refiner", "none")
    monkeypatch.setattr(stub, "fit_transform", collapse)
    assert honest.fit(points).scores_["sehi+uci"] < true_score - 0.3


def test_composite_gives_the_papers_best_trial(monkeypatch):
    reported = {"nmi": 0.9122, "ari": 0.8648, "fmi": 0.8783}
    for name, value in reported.items():
        monkeypatch.setattr(installed().load("metric", name), "compare", lambda *_, v=value: v)
    monkeypatch.setattr(Terms, "sehi", 0.5523)
    monkeypatch.setattr(Terms, "uci", 0.8131)
    points, labels = blobs()
    context = Context(reference_space=Space.fit(points, "euclidean"))
    score = Composite(weight=0.4035).score(labels, context, Truth(labels))
    assert score == pytest.approx(0.87246, abs=1e-5)


def test_the_fitness_peaks_at_the_true_count_of_blobs():
    points = Vectors(make_blobs(600, 16, centers=5, random_state=0)[0])
    table = Context().build("encoder", "table", variance=0.95).fit_transform(points, Context())
    context = Context(reference_space=Features(table, "cosine").space)
    scores = {
        k: Internal().score(KMeans(k, n_init=4, random_state=0).fit_predict(table), context, None)
        for k in range(2, 7)
    }
    assert max(scores, key=scores.get) == 5
    assert scores[5] == pytest.approx(0.90, abs=0.02)
