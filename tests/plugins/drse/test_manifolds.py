from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

from clust import Context, Features, Pipeline
from clust.inputs.images.in_memory import ImageArray
from clust.threads import limit_threads
from clust_plugins.drse import chains, refresh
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


def by_stages(vectors, seed, refiner="layout", rounds=3):
    options, refined = Drse(refresh="stages", refiner=refiner), None
    features, context = Features(vectors, "euclidean"), Context(requested_clusters=10, seed=seed)
    for _ in range(rounds):
        labels, refined = refresh.pseudo_labels(features, refined, options, context)
    return labels


def by_chains(vectors, seed):
    space = Features(vectors, "euclidean").space
    graph = chains.Chains(space, space.neighbors(10)[0], 10)
    return graph.better(graph.cut(None, Context(seed=seed).rng())[0], None, cautious=False)


def lead_over_umap_learn(ours, vectors, classes, seeds=1):
    """In mean ARI, against one of the paper's refreshes."""
    score = partial(adjusted_rand_score, classes)
    theirs = [score(by_stages(vectors, seed, "umap", rounds=1)) for seed in range(seeds)]
    return np.mean([score(ours(vectors, seed)) for seed in range(seeds)]) - np.mean(theirs)


@pytest.mark.slow
@pytest.mark.parametrize("ours", [by_chains, by_stages])
def test_the_refresh_labels_latent_vectors_as_well_as_umap_learn(ours, shared_data):
    usps, encoder = np.load(shared_data / "images" / "usps.npz"), Drse(pretrain_epochs=12, epochs=0)
    with limit_threads(1):
        latent = encoder.fit_transform(ImageArray(usps["x"]), Context(requested_clusters=10))
    assert lead_over_umap_learn(ours, latent, usps["y"]) > -0.05


@pytest.mark.slow
@pytest.mark.parametrize("ours", [by_chains, by_stages])
def test_the_refresh_labels_raw_digits_as_well_as_umap_learn(ours):
    # umap-learn gives .83 or .90, by the seed and the processor.
    assert lead_over_umap_learn(ours, *load_digits(return_X_y=True), seeds=6) > -0.05
