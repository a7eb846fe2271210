import numpy as np
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_blobs

from clust import Context, InputError, Pipeline, Vectors
from clust_plugins.fsac.encoder import Fsac
from clust_plugins.fsac.self_training import distortion

BLOBS = make_blobs(150, 8, centers=3, random_state=0)
#: The recipe with none of our additions.
PLAIN = {"scaling": "minmax", "distance_weight": 0}


def pipeline(n_clusters=3, **options):
    return Pipeline(preset="fsac+", n_clusters=n_clusters, options={"fsac": options})


@pytest.mark.parametrize("options", [{}, PLAIN])
def test_blobs(options):
    model = pipeline(epochs=30, **options).fit(*BLOBS)
    assert model.scores_["nmi"] >= 0.9
    np.testing.assert_array_equal(model.predict(BLOBS[0] + 1e-3), model.labels_)


def test_iris():
    assert pipeline().fit(*load_iris(return_X_y=True)).scores_["nmi"] >= 0.65


def test_true_labels_and_the_order_of_rows_change_nothing():
    points, truth = load_iris(return_X_y=True)
    model = pipeline(epochs=12)
    labels = model.fit_predict(points, truth)
    np.testing.assert_array_equal(model.fit_predict(points[::-1])[::-1], labels)


def test_few_rows_and_a_constant_column_embed_the_same_alone_and_in_a_batch():
    rows = np.column_stack([BLOBS[0][:20], np.ones(20)])
    fsac, context = Fsac(epochs=12), Context(requested_clusters=3)
    embedded = fsac.fit_transform(Vectors(rows), context)
    assert embedded.shape == (20, 32)
    np.testing.assert_array_equal(fsac.transform(Vectors(rows[7:8]), Context()), embedded[7:8])


def test_pictures():
    digits = load_digits(n_class=2)
    pictures, truth = digits.images[:80], digits.target[:80]
    model = pipeline(2, epochs=20).fit(pictures, truth)
    assert model.scores_["nmi"] >= 0.8
    np.testing.assert_array_equal(model.predict(pictures), model.labels_)
    with pytest.raises(InputError, match="fitted on images"):
        model.predict(pictures.reshape(80, -1))


def test_distortion_is_zero_for_a_moved_copy_at_the_right_scale():
    rows = torch.tensor(BLOBS[0][:9, :4])
    assert distortion(rows.flip(1) + 5, rows) == pytest.approx(0, abs=1e-12)
    assert distortion(rows * torch.tensor([2, 1, 1, 0]), rows) > 1


def test_what_it_cannot_take_is_refused():
    with pytest.raises(InputError, match="Give -k"):
        pipeline(None).fit(BLOBS[0])
    with pytest.raises(InputError, match="2 distinct"):
        pipeline().fit(np.eye(2).repeat(5, axis=0))
    with pytest.raises(InputError, match="at most 4,096 columns"):
        pipeline().fit(np.eye(5, 5000))


@pytest.mark.parametrize(
    ("load", "scaling", "nmi"),
    [(load_iris, "unit_rows", 0.90), (load_breast_cancer, "minmax", 0.623)],
)
def test_the_baselines(load, scaling, nmi):
    points, truth = load(return_X_y=True)
    model = Pipeline(preset="fsac-baseline", options={"columns": {"scaling": scaling}})
    model.set_params(n_clusters=len(set(truth))).fit(points, truth)
    assert model.scores_["nmi"] == pytest.approx(nmi, abs=0.01)


def test_the_preset_fsac_is_the_plain_recipe():
    plain = Pipeline(preset="fsac", n_clusters=3, options={"fsac": {"epochs": 1}}).fit(BLOBS[0])
    assert PLAIN.items() <= plain.run_.model.plan.encoder.component.options().items()
