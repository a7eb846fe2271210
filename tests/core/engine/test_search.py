"""The search loop, watched through a plugin of spies."""

import numpy as np
import pytest
from tests.fixtures.results import blobs

from clust import (
    Assigner,
    Assignment,
    Choice,
    ClustWarning,
    Descriptor,
    InputError,
    Metric,
    Pipeline,
    Refiner,
    hookimpl,
    option,
)
from clust.api.registry import installed

X, TRUTH = blobs([40] * 4)
calls = []


class Spy(Refiner):
    mode: str = option("a", "", search=Choice("a", "b", "broken"))
    effort: int = option(9, "")

    def quick(self):
        return self.replace(effort=1)

    def fit_transform(self, features, context):
        calls.append((self.mode, self.effort))
        if self.mode == "broken":
            raise RuntimeError("no luck")
        if self.mode == "b":
            context.warn("b is doubtful")
            return np.random.default_rng(0).normal(size=(len(features), 2))
        return features.values * 2


class Noisy(Assigner):
    """Finds its own K, and calls every tenth row noise."""

    needs_n_clusters = False

    def fit_predict(self, features, context):
        labels = np.unique(
            np.sign(X[::40] @ features.values.T - 1500).argmax(axis=0), return_inverse=True
        )[1]
        labels[::10] = -1
        return Assignment(labels)


class NearSeven(Metric):
    higher_is_better = False

    def score(self, labels, context, truth):
        assert truth is None
        return abs(labels.max() + 1 - 7)


class Spies:
    @hookimpl
    def clust_refiners(self):
        return [Descriptor("spy", "", f"{__name__}:Spy")]

    @hookimpl
    def clust_assigners(self):
        return [Descriptor("noisy", "", f"{__name__}:Noisy")]

    @hookimpl
    def clust_metrics(self):
        return [Descriptor("seven", "", f"{__name__}:NearSeven")]


@pytest.fixture(autouse=True)
def spies():
    calls.clear()
    installed().add("spies", Spies())
    yield
    installed.cache_clear()


def test_stages_run_once_a_setting_and_only_finalists_run_in_full():
    with pytest.warns(ClustWarning) as heard:
        model = Pipeline(refiner="spy", assigner="kmeans").fit(X)
    assert not any("doubtful" in str(warning.message) for warning in heard)
    assert model.n_clusters_ == 4
    assert calls.count(("a", 1)) == calls.count(("broken", 1)) == 1
    assert {call for call in calls if call[1] == 9} == {("a", 9)}
    assert calls.count(("a", 9)) == calls.count(("b", 1)) == 1
    assert len({trial["n_clusters"] for trial in model.run_.trials}) > 10


def test_a_failure_is_logged_and_the_search_goes_on():
    with pytest.warns(ClustWarning, match="candidates failed.*no luck"):
        trials = Pipeline(refiner="spy", assigner="kmeans").fit(X).run_.trials
    assert {t["error"] for t in trials if t.get("spy.mode") == "broken"} == {
        "RuntimeError: no luck"
    }


def test_when_every_candidate_fails_the_error_surfaces():
    with pytest.raises(RuntimeError, match="no luck"):
        Pipeline(refiner="spy", options={"spy": {"mode": "broken"}}).fit(X)


def test_an_option_that_is_set_is_not_searched_and_the_winner_may_warn():
    with pytest.warns(ClustWarning, match="b is doubtful"):
        Pipeline(refiner="spy", options={"spy": {"mode": "b"}}, n_clusters=3).fit(X)
    assert {mode for mode, _ in calls} == {"b"}


def test_a_metric_may_prefer_low_scores_and_never_sees_labels_unasked():
    assert Pipeline(fitness="seven").fit(X, TRUTH).n_clusters_ == 7


def test_noise_joins_its_neighbours():
    labels = Pipeline(refiner="none", assigner="noisy", optimizer="none").fit_predict(X)
    assert (labels.reshape(4, 40) == labels[::40, None]).all()
    assert len(set(labels)) == 4


def test_a_count_that_the_assigner_misses_is_an_error():
    with pytest.raises(InputError, match="3 clusters were asked for, but noisy found 4"):
        Pipeline(refiner="none", assigner="noisy", n_clusters=3).fit(X)


def test_a_named_assigner_also_labels_rows_that_are_mostly_copies():
    class ByRank(Assigner):
        def fit_predict(self, features, context):
            return Assignment((features.values[:, 0] > 100).astype(int))

    x = np.array([[0.0]] * 50 + [[10.0]] * 50 + [[200.0], [201.0]])
    labels = Pipeline(refiner=[], assigner=ByRank, n_clusters=2).fit_predict(x)
    assert np.bincount(labels).tolist() == [100, 2]
