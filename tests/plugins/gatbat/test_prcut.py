import numpy as np
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.results import said

from clust import Context, Features
from clust_plugins.gatbat.prcut import Prcut


def test_training_cuts_fewer_edges_than_its_start():
    features = Features(load_digits().data[:600], "euclidean")
    neighbors = features.space.neighbors(15)[0]

    def cut(epochs):
        labels = Prcut(epochs=epochs).fit_predict(features, Context(requested_clusters=10)).labels
        assert len(set(labels)) == 10
        return (labels[neighbors] != labels[:, None]).mean()

    assert cut(100) < 0.9 * cut(0)


def test_uneven_clusters_survive_and_new_items_follow():
    points, truth = make_blobs([200, 40, 20], 6, random_state=0)
    prcut, context = Prcut(), Context(requested_clusters=3)
    found = prcut.fit_predict(Features(points[::2]), context)
    new = prcut.predict(Features(points[1::2]), context)
    labels = np.concatenate([found.labels, new.labels])
    assert adjusted_rand_score(np.concatenate([truth[::2], truth[1::2]]), labels) == 1
    assert 0.9 < new.confidence.mean() <= 1


def test_a_cluster_is_never_lost():
    points, context = np.random.default_rng(0).normal(size=(6, 3)), Context(requested_clusters=5)
    found = Prcut(balance_weight=0, learning_rate=0.5).fit_predict(Features(points), context)
    assert len(set(found.labels)) == 5
    assert "emptied a cluster" in said(context, "warning")[0]
