import numpy as np
import pytest

from clust import Context, InputError, Vectors
from clust.api.registry import installed
from clust.engine.config import Config
from clust.engine.plan import make_plan


def plan(kind="vectors", **given):
    return make_plan(Config.parse(given), kind, installed(), has_labels=False)


@pytest.mark.parametrize(
    ("kind", "given", "names"),
    [
        ("images", {}, "dinov2 siglip gat tree bat"),
        ("table", {"refiner": []}, "table tree bat"),
        ("images", {"encoder": "drse"}, "drse head none"),
        ("images", {"encoder": "drse", "refiner": "pca"}, "drse pca tree bat"),
    ],
)
def test_the_defaults_follow_the_input_and_the_encoder(kind, given, names):
    made = plan(kind, **given)
    assert [s.name for s in (*made.encoders, *made.searched, made.optimizer)] == names.split()


def test_the_default_preset_can_be_named_without_labels():
    assert plan(**Config.preset("default", installed()).as_data()).config == plan().config


def test_an_option_that_is_set_is_typed_and_not_searched():
    made = plan(refiner=["pca", "pca#2"], assigner="kmeans", options={"pca": {"width": "4"}})
    assert made.config.options["pca"] == {"width": 4}
    assert [step.component.width for step in made.refiners] == [4, 32]
    assert list(made.axes()) == ["pca#2.width"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"encoder": "dinov2"}, "takes images, not an array of vectors. Use --encoder none"),
        ({"refiner": "pca", "assigner": "head"}, "trains none. Use --assigner tree"),
        ({"fitness": "acc"}, "needs the true labels"),
        ({"metric": "ari"}, "needs the true labels"),
        ({"options": {"gta": {}}}, "Unknown component 'gta'"),
        ({"optimizer": "none"}, "Give -k K"),
        ({"encoder": "fsac"}, "trains for one K"),
        ({"k": 11}, "Cannot make 11 clusters of 10 items"),
        ({"k": 3, "min_size": 4}, "Lower -k or --min-size"),
    ],
)
def test_what_cannot_work_is_refused_with_a_remedy(given, message):
    with pytest.raises(InputError, match=message):
        plan(**given).check(Context(all_items=Vectors(np.eye(10))))
