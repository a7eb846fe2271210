import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

from clust import Context, Features, Pipeline
from clust_plugins.drse import refresh
from clust_plugins.drse.encoder import Drse


@pytest.mark.parametrize("name", ["tsne", pytest.param("umap", marks=pytest.mark.slow)])
def test_blobs_stay_apart(name):
    points, classes = make_blobs(60, 8, centers=3, random_state=0)
    model = Pipeline(refiner=name, assigner="kmeans", optimizer="none", n_clusters=3)
    assert adjusted_rand_score(classes, model.fit_predict(points)) == 1
    assert model.run_.model.refined.values.shape == (60, 2)


@pytest.mark.parametrize("name", ["tsne", "umap"])
def test_a_handful_of_rows_passes_through(name):
    context = Context()
    output = context.build("refiner", name).fit_transform(Features(np.eye(4)), context)
    assert output.shape == (4, 2)


@pytest.mark.slow
def test_a_warm_layout_labels_as_well_as_umap_learn():
    digits, classes = load_digits(return_X_y=True)
    context, scores = Context(requested_clusters=10), {}
    for name, assigner, rounds in (("umap", "kmeans", 1), ("layout", "tree", 3)):
        options, plane = Drse(refiner=name, assigner=assigner), None
        for _ in range(rounds):
            labels, plane = refresh.pseudo_labels(digits, plane, options, context)
        scores[name] = adjusted_rand_score(classes, labels)
    assert scores["layout"] > scores["umap"] - 0.05
