import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import silhouette_score

from clust import InputError, Space
from clust.algorithms.graph import fuzzy_graph, fuzzy_weights
from clust.algorithms.layout import layout
from clust.kernels import layout_epochs


def test_fuzzy_weights_fall_from_one_and_sum_to_log_k():
    weights = fuzzy_weights(np.sort(np.random.default_rng(0).uniform(1, 2, (200, 15)).astype("f4")))
    assert (weights[:, 0] == 1).all()
    assert (np.diff(weights) <= 0).all()
    assert weights.sum(axis=1) == pytest.approx(4, rel=1e-3)
    assert (fuzzy_weights(np.ones((2, 5), "f4")) == 1).all()


def test_the_layout_draws_classes_apart():
    x, truth = load_digits(return_X_y=True)
    space = Space.fit(x, "euclidean")
    positions = layout(fuzzy_graph(space), space.vectors, 2, np.random.default_rng(0))
    assert silhouette_score(positions, truth) > silhouette_score(x, truth) + 0.3


@pytest.mark.parametrize("width", [1, 2, 16])
def test_the_kernel_matches_its_reference(width):
    rng = np.random.default_rng(width)
    graph = fuzzy_graph(Space.fit(rng.normal(size=(40, 3)), "euclidean"))
    inputs = rng.normal(size=(40, width)) * 3, graph.indptr, graph.indices, graph.data
    tuned, plain = (
        layout_epochs(*inputs, epochs=2, repulsion=0.05, seed=7, backend=backend)
        for backend in ("cpu", "reference")
    )
    assert np.abs(plain - inputs[0]).mean() > 0.05
    assert tuned == pytest.approx(plain, abs=1e-3)


def test_the_kernel_refuses_an_edge_out_of_range():
    with pytest.raises(InputError, match="targets"):
        layout_epochs(np.zeros((2, 2)), np.array([0, 1, 2]), np.array([1, 2]), np.ones(2))
