import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import silhouette_score

from clust import Context, Features
from clust.algorithms.graph import edge_weights
from clust.linalg import unit_rows
from clust_plugins.gatbat.gat import Gat
from clust_plugins.gatbat.neighbor_attention import Network, loss_gradient

X, TRUTH = load_digits(return_X_y=True)


def loss(output, partners):
    output = output.astype(float)
    apart = np.sum((output - output[partners]) ** 2, axis=1)
    return np.log(apart + 0.02).mean() - np.log(output.var(axis=0).sum())


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_the_gradient_matches_finite_differences(distance):
    space, rng = Features(X[:200], distance).space, np.random.default_rng(0)
    neighbors, distances = space.neighbors(6)
    vectors = unit_rows(space.vectors[:, :10])
    weights = edge_weights(space, 6)[1]
    network = Network(vectors, neighbors, distances, weights, Gat(heads=3), distance == "cosine")
    network.scorers += rng.normal(size=network.scorers.shape)
    gradient = network.backward(loss_gradient(network.forward(), neighbors[:, 3]))
    step, start, ends = 0.02 * gradient / np.linalg.norm(gradient), network.scorers, []
    for sign in (1, -1):
        network.scorers = start + sign * step
        ends.append(loss(network.forward(), neighbors[:, 3]))
    assert (ends[0] - ends[1]) / 2 == pytest.approx(np.sum(gradient * step), rel=0.03)


def test_training_lowers_the_loss_and_the_output_parts_the_classes():
    features = Features(X, "cosine")
    untrained, trained = (Gat(epochs=n).fit_transform(features, Context()) for n in (0, None))
    partners = features.space.neighbors(15)[0][:, 7]
    assert loss(trained, partners) < loss(untrained, partners) - 0.03
    assert silhouette_score(trained, TRUTH) > silhouette_score(X, TRUTH) + 0.2
