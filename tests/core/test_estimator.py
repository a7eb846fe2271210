import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.fixtures.results import blobs

from clust import ClustWarning, Float, InputError, Pipeline, Refiner, load, option
from clust.cli.scaffold import metric, optimizer
from clust_plugins.standard.passthrough import NoRefiner
from clust_plugins.standard.refiners.pca import Pca

POINTS, TRUTH = blobs([25] * 4, width=8)
NEW = blobs([25] * 4, width=8, seed=1)[0]


class Stretch(Refiner):
    factor: float = option(1.0, "Of the first column", search=Float(0.5, 2))
    table: Path | None = None

    def fit_transform(self, features, context):
        self.mean_ = features.values.mean(axis=0)
        return self.transform(features, context)

    def transform(self, features, context):
        scales = np.load(self.table) if self.table else [self.factor] + [1] * 7
        return (features.values - self.mean_) * scales


def is_right(labels):
    return adjusted_rand_score(TRUTH, labels) == 1


@parametrize_with_checks([Pipeline()])
@pytest.mark.filterwarnings("ignore::clust.ClustWarning")
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_it_is_a_step_of_a_scikit_learn_pipeline_and_shows_in_a_notebook():
    chain = make_pipeline(StandardScaler(), Pipeline(refiner=Stretch(), assigner=KMeans(2)))
    chain = clone(chain).set_params(pipeline__assigner__n_clusters=4)
    assert is_right(chain.fit_predict(POINTS))
    assert (chain.predict(NEW) == chain[-1].labels_).all()
    assert "Stretch" in chain[-1]._repr_html_()


@pytest.mark.parametrize(
    ("refiner", "is_searched"), [(Stretch, True), (Stretch(), True), (Stretch(factor=1.0), False)]
)
def test_only_the_options_that_an_instance_was_not_given_are_searched(refiner, is_searched):
    model = clone(Pipeline(refiner=refiner)).fit(POINTS)
    assert is_right(model.labels_)
    assert ("Stretch.factor" in model.run_.model.settings) == is_searched
    assert not hasattr(model.refiner, "mean_")


def test_an_optimizer_and_a_metric_may_be_objects(tmp_path):
    model = Pipeline(optimizer=optimizer.Example(generations=2), fitness=metric.Example())
    assert is_right(model.fit_predict(POINTS))
    assert model.scores_["Example#2"] > 100
    model.save(tmp_path / "run")
    loaded = load(tmp_path / "run", components=[optimizer.Example, metric.Example])
    assert is_right(loaded.predict(NEW))


def test_instances_of_installed_components_load_by_name(tmp_path):
    Pipeline(refiner=[Pca(width=6), Pca(width=3), NoRefiner()]).fit(POINTS).save(tmp_path / "run")
    model = load(tmp_path / "run")
    assert model.refiner == ["pca", "pca#2", "none"]
    assert [step.component.width for step in model.run_.model.refiners[:2]] == [6, 3]
    assert is_right(model.predict(NEW))


def test_an_unpackaged_component_loads_when_its_class_is_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("scales.npy", np.ones(8))
    model = Pipeline(refiner=Stretch(table="scales.npy"), assigner="kmeans", n_clusters=4)
    model.fit(POINTS).save(run := tmp_path / "run")
    monkeypatch.chdir(run)
    with pytest.raises(InputError, match=r"components=\[Stretch\]"):
        load(run)
    loaded = load(run, components=[Stretch])
    assert (loaded.predict(NEW) == model.labels_).all()
    assert (clone(loaded).fit_predict(POINTS) == model.labels_).all()

    moved = {"Stretch": {"table": (tmp_path / "scales.npy").rename(tmp_path / "moved.npy")}}
    assert (load(run, components=[Stretch], options=moved).predict(NEW) == model.labels_).all()
    for options, message in [({"Stretch": {"factor": 2}}, "only paths"), ({"gat": {}}, "has no")]:
        with pytest.raises(InputError, match=message):
            load(run, components=[Stretch], options=options)


@pytest.mark.parametrize(
    ("clusterer", "asked", "found"),
    [
        (KMeans(3), None, 3),
        (KMeans(3), 5, 5),
        (KMeans(), (2, 9), 4),
        (GaussianMixture(), (2, 6), 4),
        (make_pipeline(PCA(4), AgglomerativeClustering()), 4, 4),
        (DBSCAN(eps=6), None, 4),
    ],
)
def test_a_clusterer_keeps_its_own_k_unless_the_pipeline_has_one(clusterer, asked, found):
    model = Pipeline(refiner=[], assigner=clusterer, n_clusters=asked).fit(POINTS)
    assert model.n_clusters_ == found
    assert not hasattr(clusterer, "labels_")


def test_a_run_with_estimators_repeats_recuts_saves_and_predicts(tmp_path):
    refiners = [GaussianRandomProjection(6), PCA(5, copy=False), PCA(4)]
    model = Pipeline(refiner=refiners, assigner=KMeans(4)).fit(POINTS)
    refined = model.run_.model.refined.values
    assert refined.shape == (100, 4)
    assert (clone(model).fit(POINTS).run_.model.refined.values == refined).all()
    assert model.recut(6).n_clusters_ == 6
    model.save(tmp_path / "run")
    assert is_right(load(tmp_path / "run").predict(NEW))
    with pytest.raises(InputError, match="run folder cannot hold"):
        load(tmp_path / "run").recut(6)


def test_an_encoder_that_learns_one_k_is_recut_to_its_levels_only(tmp_path):
    within = {"columns": {"scaling": "within"}}
    Pipeline(encoder="columns", options=within, n_clusters=4).fit(POINTS).save(tmp_path / "run")
    model = load(tmp_path / "run")
    assert model.levels_
    for count in model.levels_:
        labels = model.hierarchy_.cut(count)
        assert adjusted_rand_score(labels, model.recut(count).predict(POINTS)) == 1
    with pytest.raises(InputError, match="again with -k 57"):
        model.recut(57)


def test_a_transformer_encodes_a_table(tmp_path):
    words = np.array(["cats purr", "shares fall", "dough rises", "rain pours"])
    frame = pd.DataFrame({"text": [f"{text} x{at}" for at, text in enumerate(words[TRUTH])]})
    encoder = make_column_transformer((TfidfVectorizer(), "text"))
    model = Pipeline(encoder=encoder, n_clusters=4).fit(frame)
    assert is_right(model.labels_)
    again = pickle.loads(pickle.dumps(model))
    assert (again.predict(pd.DataFrame({"text": words[TRUTH]})) == model.labels_).all()
    with pytest.warns(ClustWarning, match="cannot predict"):
        model.save(tmp_path / "run")
    with pytest.raises(InputError, match="joblib"):
        load(tmp_path / "run").predict(frame)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"assigner": PCA()}, "scikit-learn clusterer; PCA is neither"),
        ({"refiner": DBSCAN()}, "scikit-learn transformer; DBSCAN is neither"),
        ({"fitness": Stretch()}, "clust.Metric; Stretch is neither"),
        ({"refiner": Pca(width=0)}, "pca.width must be at least 1"),
    ],
)
def test_a_wrong_object_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Pipeline(**given).fit(POINTS)


def test_any_table_encoder_gets_the_fitted_columns_at_predict():
    frame = pd.DataFrame(load_iris().data, columns=list("abcd")).assign(kind=load_iris().target)
    model = Pipeline(encoder=StandardScaler(), n_clusters=3).fit(frame, "kind")
    assert (model.predict(frame[["d", "c", "b", "kind", "a"]]) == model.labels_).all()


def test_a_clusterers_own_count_reaches_the_refiner_and_beats_one_group():
    assert Pipeline(refiner="lerdc", assigner=KMeans(3)).fit(load_iris().data).n_clusters_ == 3
    cloud = np.random.default_rng(0).normal(size=(100, 2))
    assert Pipeline(refiner=[], assigner=KMeans(3)).fit(cloud).n_clusters_ == 3


def test_a_collapse_to_one_cluster_names_its_cause():
    with pytest.warns(ClustWarning) as heard:
        Pipeline(refiner=[], assigner=DBSCAN(eps=1e-4)).fit(load_iris().data)
    assert any("149 of 149 distinct items noise" in str(one.message) for one in heard)
    with pytest.warns(ClustWarning, match="two clusters of at least 70"):
        Pipeline(refiner=[], assigner=KMeans(3), min_size=70).fit(load_iris().data)


def test_columns_match_at_predict_whatever_their_spaces_and_underscores():
    frame = pd.DataFrame(load_iris().data, columns=["s_long", "s_wide", "p_long", "p_wide"])
    model = Pipeline(encoder=FunctionTransformer(np.asarray), n_clusters=3).fit(frame)
    respelt = frame.iloc[:, ::-1].rename(columns=lambda name: name.replace("_", " ").title())
    assert (model.predict(respelt) == model.labels_).all()
