"""Each of these makes one mistake, and must be told which, and how to fix it."""

import numpy as np
import pytest

from clust import Assignment, Float, option
from clust.cli.scaffold import assigner, encoder, metric, optimizer, refiner
from clust.testing import ContractError, check_component

CASES = []


def told(rule, remedy):
    def register(component):
        CASES.append(pytest.param(component, rule, remedy, id=component.__name__))
        return component

    return register


@told("builds with its defaults", "give every option a default")
class NoDefault(refiner.Example):
    width: int


@told("declares valid settings", "within that option's type and bounds")
class SearchesPastItsBound(refiner.Example):
    strength: float = option(0.5, "", high=1, search=Float(0, 2))


@told("builds with its defaults", "declare options with option()")
class DefinesInit(refiner.Example):
    def __init__(self, width=3):
        self.width = width


@told("declares valid settings", "Remove search=")
class SearchedEncoder(encoder.Example):
    weight: float = option(0.5, "", search=Float(0, 1))


@told("gives valid output", "Correct the code")
class Misspells(refiner.Example):
    def transform(self, features, context):
        return features.valeus


@told("declares valid settings", "@property")
class ForgetsProperty(refiner.Example):
    def needs_n_clusters(self):
        return False


@told("gives valid output", "one row for each item")
class DropsARow(refiner.Example):
    def transform(self, features, context):
        return features.values[1:]


@told("gives valid output", "finite numbers")
class GivesNan(refiner.Example):
    def transform(self, features, context):
        return features.values * np.nan


@told("gives valid output", "Copy it")
class WritesToItsInput(refiner.Example):
    def transform(self, features, context):
        features.values[0] = 0


@told("leaves its input alone", "Copy it")
class WritesToTheSpace(refiner.Example):
    def transform(self, features, context):
        features.space.vectors = features.space.vectors * 2
        return features.values


@told("gives valid output", "needs_n_clusters to return True")
class ReadsKUndeclared(refiner.Example):
    def transform(self, features, context):
        return features.values[:, : context.n_clusters]


@told("repeats for a seed", "context.rng()")
class IgnoresTheSeed(refiner.Example):
    def transform(self, features, context):
        return features.values + np.random.default_rng().random()


@told("repeats for a seed", "context.rng()")
class DrawsFromTheGlobalGenerator(refiner.Example):
    def transform(self, features, context):
        np.random.standard_normal()  # noqa: NPY002
        return features.values


@told("takes other dtypes", "astype")
class NeedsFloats(refiner.Example):
    def transform(self, features, context):
        rows = features.values.copy()
        rows /= 2
        return rows


@told("trains the head it offers", "leaves with_head out")
class OffersNoHead(refiner.Example):
    def with_head(self):
        return self


@told("runs across its search space", "narrow the range")
class FailsAtAnEnd(refiner.Example):
    def transform(self, features, context):
        return features.values * (1 / self.strength)


@told("treats new items as fitted ones", "what fitting stored")
class CentresEachBatch(refiner.Example):
    def transform(self, features, context):
        return features.values - features.values.mean(axis=0)


@told("survives saving", "end in an underscore")
class KeepsStateInPrivate(refiner.Example):
    _shift = 0

    def fit_transform(self, features, context):
        self._shift = 1
        return self.transform(features, context)

    def transform(self, features, context):
        return features.values + self._shift


@told("survives saving", "JSON data")
class KeepsAnObject(refiner.Example):
    def fit_transform(self, features, context):
        self.rng_ = context.rng()
        return super().fit_transform(features, context)


@told("gives valid output", "one integer for each item")
class FloatLabels(assigner.Example):
    def fit_predict(self, features, context):
        return Assignment(super().fit_predict(features, context).labels * 1.0)


@told("gives valid output", "Scale the confidence")
class TooConfident(assigner.Example):
    def fit_predict(self, features, context):
        return Assignment(super().fit_predict(features, context).labels, np.full(len(features), 2))


@told("makes the clusters asked for", "needs_n_clusters to return False")
class AlwaysThree(assigner.Example):
    def fit_predict(self, features, context):
        return Assignment(np.arange(len(features)) % 3)


@told("declares valid settings", "Set accepts")
class AcceptsNonsense(encoder.Example):
    accepts = "images"


@told("has an honest cache key", "into cache_key")
class KeyLacksAnOption(encoder.Example):
    def cache_key(self, context):
        return "constant"


@told("proposes points and ends", "from 0 to 1")
class LeavesTheCube(optimizer.Example):
    def propose(self, space, rng):
        yield rng.random((4, len(space))) + 1


@told("proposes points and ends", "budget")
class NeverEnds(optimizer.Example):
    def propose(self, space, rng):
        while True:
            yield rng.random((1000, len(space)))


@told("copes with failed candidates", "Rank the scores")
class AveragesScores(optimizer.Example):
    def propose(self, space, rng):
        scores = yield (points := rng.random((4, len(space))))
        with np.errstate(invalid="ignore"):
            yield np.average(points, axis=0, weights=-scores)[None]


@told("seeks higher scores", "towards the higher")
class Minimises(optimizer.Example):
    def propose(self, space, rng):
        scores = yield (points := rng.random((8, len(space))))
        yield points[[scores.argmin()] * 8]


@told("prefers the true groups", "higher_is_better")
class WrongDirection(metric.Example):
    higher_is_better = False


@told("gives a number", "needs_labels = True")
class ReadsLabelsUndeclared(metric.Example):
    def score(self, labels, context, truth):
        return np.mean(truth.classes == labels)


@told("takes extreme partitions", "Return NaN")
class FailsOnOneCluster(metric.Example):
    def score(self, labels, context, truth):
        return super().score(labels, context, truth) / int(labels.max())


@pytest.mark.parametrize(("component", "rule", "remedy"), CASES)
def test_a_mistake_is_named_with_its_remedy(component, rule, remedy):
    with pytest.raises(ContractError) as caught:
        check_component(component)
    fault, _, advice = str(caught.value).partition("\nTo fix it: ")
    assert f"{component.__name__}: {rule}." in fault
    assert remedy in advice


def test_an_error_is_traced_to_the_components_own_line():
    with pytest.raises(ContractError, match=r"ZeroDivisionError.*\(test_broken.py, line \d+\)"):
        check_component(FailsAtAnEnd())


def test_an_attribute_that_cannot_be_saved_is_named():
    with pytest.raises(ContractError, match="attribute rng_ cannot be saved"):
        check_component(KeepsAnObject)
