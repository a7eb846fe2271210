import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs

from clust import Context, Features, InputError, Pipeline
from clust.threads import limit_threads
from clust_plugins.gatbat.gat import Gat


def trained(**options):
    """The head's probabilities on overlapping blobs."""
    points = make_blobs(150, 6, centers=3, cluster_std=4, random_state=0)[0]
    gat = Gat(objective="consistency", hidden=16, **options)
    refined = gat.fit_transform(Features(points), Context(requested_clusters=3))
    return gat.trained_head()(refined)


def test_digits_keep_ten_clusters():
    options = {"gat": {"hidden": 64}}
    model = Pipeline(preset="gatbat", encoder="table", optimizer="none", n_clusters=10)
    model.set_params(options=options).fit(*load_digits(return_X_y=True))
    assert model.n_clusters_ == 10
    assert model.scores_["nmi"] >= 0.72


@pytest.mark.parametrize("attention", ["gat", "gatv2"])
def test_training_makes_the_head_surer_whatever_the_threads(attention):
    with limit_threads(1):
        alone = trained(attention=attention)
    with limit_threads(3):
        np.testing.assert_array_equal(trained(attention=attention), alone)
    assert alone.max(axis=1).mean() > trained(attention=attention, epochs=0).max(axis=1).mean()


def test_self_labelling_alone_sharpens_the_labels_that_it_trusts():
    quiet = {"epochs": 0, "consistency_weight": 0, "entropy_weight": 0}
    before, after = trained(**quiet), trained(**quiet, self_label_epochs=3, distillation_weight=0)
    trusted = before.max(axis=1) > 0.85
    np.testing.assert_array_equal(after[trusted].argmax(axis=1), before[trusted].argmax(axis=1))
    assert after[trusted].max(axis=1).mean() > before[trusted].max(axis=1).mean()


@pytest.mark.parametrize("screen", [False, True])
def test_only_finalists_self_label(screen):
    assert (
        Gat(objective="consistency", self_label_epochs=3, screen=screen).quick().self_label_epochs
        == 0
    )


@pytest.mark.parametrize("options", [{"attention": "gatv2"}, {"self_label_epochs": 3}])
def test_options_of_the_other_objective_are_refused(options):
    with pytest.raises(InputError, match="objective=consistency"):
        Pipeline(options={"gat": options}).fit(np.eye(9))


def test_the_preset_parts_groups_of_a_narrow_table_that_lie_in_one_direction():
    centers = [[-9, -9], [-3, -3], [3, 3], [9, 9]]
    x, y = make_blobs(160, centers=centers, cluster_std=0.6, random_state=0)
    for encoder in ("none", "table"):
        model = Pipeline(preset="gatbat", encoder=encoder, optimizer="none", n_clusters=4)
        assert model.fit(x, y).scores_["ari"] == 1
