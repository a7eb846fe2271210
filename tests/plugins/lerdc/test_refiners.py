import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs, make_circles

from clust import ClustWarning, Context, Features, InputError, Pipeline
from clust_plugins.lerdc.refiners import Lerdc, Ncut, Sec, linear_factor, ridge_regression

BLOBS = make_blobs(120, 10, centers=3, random_state=0)


def fit(points, truth, name="lerdc", **options):
    model = Pipeline(preset="lerdc", refiner=name, optimizer="none", options={name: options})
    return model.set_params(n_clusters=len(set(truth))).fit(points, truth)


@pytest.mark.parametrize("name", ["lerdc", "ldmgi", "ncut", "sec"])
def test_far_blobs(name):
    assert fit(*BLOBS, name, drop_trivial=False).scores_["acc"] == 1
    assert fit(*BLOBS, name).scores_["acc"] >= 0.95


@pytest.mark.parametrize("name", ["lerdc", "ldmgi", "ncut"])
def test_concentric_rings(name):
    assert fit(*make_circles(200, factor=0.5, random_state=0), name).scores_["acc"] == 1


def test_digits_come_out_better_than_under_kmeans():
    digits = load_digits(return_X_y=True)
    plain = Pipeline(refiner=[], assigner="kmeans", n_clusters=10).fit(*digits)
    assert fit(*digits).scores_["nmi"] >= max(0.85, plain.scores_["nmi"])


def test_coil20_with_the_defaults(shared_data):
    model = Pipeline(preset="lerdc", n_clusters=20).fit(shared_data / "images/coil20.npz", "y")
    assert model.scores_["nmi"] >= 0.93


def test_the_preset_finds_k():
    assert Pipeline(preset="lerdc").fit(BLOBS[0]).n_clusters_ == 3


def test_the_embedding_is_orthonormal_and_has_no_constant_part():
    embedding = Lerdc().fit_transform(Features(BLOBS[0]), Context(requested_clusters=3))
    np.testing.assert_allclose(embedding.T @ embedding, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(embedding.sum(axis=0), 0, atol=1e-9)


def test_an_embedding_does_not_depend_on_what_was_solved_before():
    points = make_blobs(600, 8, cluster_std=5, random_state=0)[0]
    used, context = Features(points), Context(requested_clusters=4)
    Lerdc().fit_transform(used, Context(requested_clusters=9))
    fresh = Lerdc().fit_transform(Features(points), context)
    np.testing.assert_array_equal(Lerdc().fit_transform(used, context), fresh)


def test_patches_grow_until_the_graph_has_few_enough_pieces():
    centers = [[0, 0], [10, 0], [0, 10], [500, 0], [510, 0], [500, 10]]
    points, blob = make_blobs(36, centers=centers, cluster_std=0.1, random_state=0)
    assert fit(points, blob // 3, drop_trivial=False).scores_["acc"] == 1
    with pytest.warns(ClustWarning, match=r"6 pieces.*lerdc\.patch_size"):
        fit(points, blob // 3, patch_size=5)


def test_vanishing_weights_are_refused():
    with pytest.raises(InputError, match=r"ncut\.sigma"):
        fit(*BLOBS, "ncut", sigma=1e-8)


def test_a_far_outlier_leaves_ncut_finite():
    points = np.vstack([BLOBS[0], np.full(10, 1e5)])
    assert np.isfinite(Ncut().fit_transform(Features(points), Context(requested_clusters=3))).all()


def test_the_global_term_of_sec_is_the_cost_of_the_best_regression():
    rng, ridge = np.random.default_rng(0), 0.4
    points, targets = rng.standard_normal((25, 6)) + 3, rng.standard_normal((25, 3))
    factor = linear_factor(points, ridge)
    slopes, offsets = ridge_regression(points, targets, ridge)
    cost = np.sum((points @ slopes + offsets - targets) ** 2) + ridge * np.sum(slopes**2)
    assert np.trace(targets.T @ (np.eye(25) - factor @ factor.T) @ targets) == pytest.approx(cost)


@pytest.mark.parametrize("graph", ["patches", "ncut"])
def test_sec_embeds_new_items_beside_their_blob(graph):
    points, truth = BLOBS
    sec, context = Sec(graph=graph), Context(requested_clusters=3)
    fitted = sec.fit_transform(Features(points[:90]), context)
    new = sec.transform(Features(points[90:]), context)
    np.testing.assert_array_equal(truth[(new @ fitted.T).argmax(axis=1)], truth[90:])
    assert sec.generalises
    assert not Lerdc().generalises
