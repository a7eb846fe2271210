"""Fits two thirds of the classes on two thirds of their items, and predicts a third of all."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from clust.engine.config import Config
from clust.jobs.job import Job
from clust.jobs.predicting import placed
from clust_bench.labelled_sets import LabelledSet
from clust_bench.measure import Measurement, Settings
from clust_bench.suites.corrections._scoring import averaged, fitted

_FOUND = "found at 10% false alarms"


def run(settings: Settings) -> Iterator[Measurement]:
    return averaged("novelty", _trial, 3, settings)


def _trial(
    data: LabelledSet, rngs: list[np.random.Generator]
) -> Iterator[tuple[str, dict[str, float]]]:
    if data.frame is not None or data.n_classes < 3:
        return
    classes = rngs[0].permutation(np.unique(data.y))
    for third, rng in enumerate(rngs):
        is_held_out, is_later = np.isin(data.y, classes[third::3]), rng.random(len(data.y)) < 1 / 3
        first, is_new = fitted(data, ~is_held_out & ~is_later), is_held_out[is_later]
        placement = placed(Job(), first, data.x[is_later], Config())[0]
        score = np.full(len(placement.rows.first), -np.inf)
        score[placement.strangers] = placement.novelty.score
        flags = {
            "flagged": placement.novel[is_new].mean(),
            "false alarms": placement.novel[~is_new].mean(),
        }
        yield "clust", _found(score[placement.rows.of_item], is_new) | flags
        space = first.model.reference
        old, new = map(space.projection.scaled, (space.values, data.x[is_later]))
        distances = NearestNeighbors(n_neighbors=1).fit(old).kneighbors(new)[0][:, 0]
        yield "distance to the nearest", _found(distances, is_new)
        factor = -LocalOutlierFactor(novelty=True).fit(old).score_samples(new)
        yield "local outlier factor", _found(factor, is_new)
        told = cross_val_predict(
            LogisticRegression(C=10 / new.var(axis=0).sum()),
            new,
            is_new,
            cv=KFold(5, shuffle=True, random_state=0),
            method="decision_function",
        )
        yield "logistic regression, told the new kinds", _found(told, is_new)


def _found(score: np.ndarray, is_new: np.ndarray) -> dict[str, float]:
    return {_FOUND: float(np.mean(score[is_new] > np.quantile(score[~is_new], 0.9)))}
