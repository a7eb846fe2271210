"""Every component works with every other, or is refused before any work starts."""

import dataclasses
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from tests.fixtures.shapes import noisy_shapes
from tests.fixtures.tiny_weights import (
    save_checkpoint,
    skip_unless_served,
    write_dinov2,
    write_siglip,
)

import clust
from clust import Context, Features, InputError, Pipeline
from clust.api.registry import installed
from clust.engine.config import Config
from clust.engine.plan import make_plan
from clust.threads import limit_threads
from clust_plugins.text.encoder import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::clust.ClustWarning")

K, FITTED = 3, 36
POINTS = make_blobs(FITTED + 6, 5, centers=K, random_state=0)[0]
MESSAGES = pd.read_csv(Path(__file__).parents[1] / "fixtures/messages.csv")["message"]
INPUTS = {
    "vectors": POINTS,
    "table": pd.DataFrame(POINTS, columns=list("abcde")),
    "images": noisy_shapes(FITTED + 6)[0],
    "text": MESSAGES.tolist(),
}
#: Any component with one of these options gets this value, or the least that it takes.
SHORT = {"epochs": 3, "warmup_epochs": 1, "max_iter": 5, "restarts": 1}
SMALL = {
    "sweac": {"width": 8, "blocks": 1, "n_prototypes": 12, "head_width": 32, "small_views": 0},
    "transformer": {"width": 16},
}


def names(kind):
    return [entry.descriptor.name for entry in installed() if entry.kind == kind]


def cases(every, sample):
    """All of `every`, with those outside `sample` marked slow."""
    return [
        pytest.param(
            *case, id=" ".join(map(str, case)), marks=[pytest.mark.slow] * (case not in sample)
        )
        for case in dict.fromkeys([*every, *sample])
    ]


def cheap_options(kind, name):
    fields = dataclasses.fields(installed().load(kind, name))
    short = {f.name: max(SHORT[f.name], f.metadata["low"] or 0) for f in fields if f.name in SHORT}
    return short | SMALL.get(name, {})


def write_resnet(folder):
    rng, tensors, block = np.random.default_rng(0), {}, "encoder.stages.0.layers.0"
    shapes = {"embedder.embedder": (4, 3, 7, 7), f"{block}.shortcut": (8, 4, 1, 1)}
    inner = (4, 4, 1, 1), (4, 4, 3, 3), (8, 4, 1, 1)
    shapes |= {f"{block}.layer.{at}": shape for at, shape in enumerate(inner)}
    for name, shape in shapes.items():
        tensors[f"{name}.convolution.weight"] = rng.normal(0, 0.3, shape)
        for key in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{name}.normalization.{key}"] = rng.uniform(0.5, 1, shape[0])
    config = {
        "model_type": "resnet",
        "layer_type": "bottleneck",
        "depths": [1],
        "hidden_sizes": [8],
    }
    return save_checkpoint(folder, config, tensors)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    return {
        "dinov2": {"weights": str(write_dinov2(folder / "dinov2", width=12, depth=1, heads=1))},
        "siglip": {"weights": str(write_siglip(folder / "siglip", width=12, depth=1, heads=1))},
        "resnet50": {"weights": str(write_resnet(folder / "resnet50"))},
    }


PAIRINGS = [
    *product(names("encoder"), names("refiner"), ["kmeans"]),
    *product(names("encoder"), [None], names("assigner")),
    *product(["none"], names("refiner"), names("assigner")),
]
SAMPLE = [
    ("dinov2", "lerdc", "rotation"),
    ("fsac", "sec", "prcut"),
    ("pixels", "transformer", "hdbscan"),
    ("table", "gat", "head"),
    ("columns", "pca", "head"),
]


@pytest.mark.parametrize(("encoder", "refiner", "assigner"), cases(PAIRINGS, SAMPLE))
def test_a_pairing_runs_saves_and_predicts(encoder, refiner, assigner, weights, tmp_path):
    stages = {"encoder": encoder, "refiner": refiner, "assigner": assigner}
    options = {name: cheap_options(kind, name) for kind, name in stages.items() if name}
    options |= weights
    stages["refiner"] = [refiner] if refiner else []
    kind = installed().load("encoder", encoder).accepts[0]
    if assigner == "head" and not has_head(stages):
        with pytest.raises(InputError, match=r"trains none\. Use --assigner"):
            make_plan(Config.parse(stages), kind, installed(), has_labels=False)
        return
    if encoder == "text":
        skip_unless_served(MODELS["english"].repository)
    data = INPUTS[kind]
    model = Pipeline(**stages, optimizer="none", n_clusters=K, options=options, threads=1)
    model.fit(data[:FITTED])
    assert model.n_clusters_ == K
    model.save(tmp_path / "run")
    labels = clust.load(tmp_path / "run").predict(data)
    np.testing.assert_array_equal(labels[:FITTED], model.labels_)
    np.testing.assert_array_equal(labels[FITTED:], model.predict(data[FITTED:]))
    assert set(labels) == set(range(K))


def has_head(stages):
    last = [("encoder", stages["encoder"]), *(("refiner", name) for name in stages["refiner"])][-1]
    return installed().build(*last).with_head() is not None


TUNABLE = [
    (kind, name)
    for kind in ("refiner", "assigner")
    for name in names(kind)
    if installed().build(kind, name).search_space()
]
SEARCHES = [(o, *stage) for o in names("optimizer") if o != "none" for stage in TUNABLE]
FEW = {"population": 6, "generations": 1, "de_generations": 1, "budget": 12}


@pytest.mark.parametrize(
    ("optimizer", "kind", "name"),
    cases(SEARCHES, [("de", "refiner", "lerdc"), ("grid", "assigner", "hdbscan")]),
)
def test_an_optimizer_tunes_a_component(optimizer, kind, name):
    axes = installed().build(kind, name).search_space()
    own = installed().build("optimizer", optimizer).options()
    options = {
        optimizer: {key: value for key, value in FEW.items() if key in own},
        name: {key: value for key, value in cheap_options(kind, name).items() if key not in axes},
    }
    stages = {"refiner": "none", "assigner": "kmeans", kind: name}
    model = Pipeline(**stages, optimizer=optimizer, n_clusters=K, options=options).fit(POINTS)
    assert not any(trial["error"] for trial in model.run_.trials)
    for axis in axes:
        assert len({trial[f"{name}.{axis}"] for trial in model.run_.trials}) > 1


def test_a_candidate_that_fails_is_logged_and_the_search_goes_on(monkeypatch):
    ncut = installed().load("refiner", "ncut")
    operator = ncut.operator

    def failing(self, space, size):
        if self.sigma < 1:
            raise FloatingPointError("overflow")
        return operator(self, space, size)

    monkeypatch.setattr(ncut, "operator", failing)
    model = Pipeline(refiner="ncut", assigner="rotation", optimizer="grid", n_clusters=K)
    trials = model.fit(POINTS).run_.trials
    assert {(t["ncut.sigma"] < 1, t["error"]) for t in trials} == {
        (True, "FloatingPointError: overflow"),
        (False, ""),
    }
    assert model.n_clusters_ == K


# umap-learn may vary with the threads, t-SNE takes too long, and a head only reads.
REPEATABLE = [
    (kind, name)
    for kind in ("refiner", "assigner")
    for name in names(kind)
    if name not in ("umap", "tsne", "head")
]


@pytest.mark.parametrize(
    ("kind", "name"), cases(REPEATABLE, [("refiner", "sec"), ("assigner", "rotation")])
)
def test_the_threads_change_nothing(kind, name):
    points = make_blobs(2200, 12, centers=14, cluster_std=5, random_state=0)[0]

    def result(threads):
        stage, features = installed().build(kind, name, cheap_options(kind, name)), Features(points)
        with limit_threads(threads):
            context = Context(requested_clusters=14, reference_space=features.space)
            if kind == "refiner":
                return stage.fit_transform(features, context)
            return stage.fit_predict(features, context).labels

    np.testing.assert_array_equal(result(1), result(3))
