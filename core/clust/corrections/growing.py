"""A fitted model that has taken in more items."""

from __future__ import annotations

import dataclasses

import numpy as np

from clust.analysis.outliers import Crowding, horizon_of
from clust.api.features import Features
from clust.corrections.placing import Placement
from clust.engine.model import Model
from clust.vectors.distinct import DistinctRows, equal_rows
from clust.vectors.space import Space


def grown(model: Model, values: np.ndarray, placement: Placement) -> Model:
    """Nothing is fitted again: in every partition, a new row goes with its nearest of kin."""
    old, first = model.encoded, placement.rows.first
    row_of = equal_rows(old.values, values)[first]
    new = first[is_new := row_of < 0]
    row_of[is_new] = len(old) + np.arange(len(new))
    rows = DistinctRows(
        np.concatenate([model.rows.first, len(model.rows.of_item) + new]),
        np.concatenate([model.rows.of_item, row_of[placement.rows.of_item]]),
    )
    encoded = Features(np.concatenate([old.values, values[new]]), old.distance, old.head)
    space = encoded.space = Space(encoded.values, model.reference.projection)
    neighbors, distances = space.neighbors()[0], space.full_distances()
    crowding = Crowding.fit(neighbors, distances, horizon_of(space))
    outlier = crowding.outlier_scores(neighbors[len(old) :], distances[len(old) :])
    like = np.concatenate([np.arange(len(old)), placement.kin[new]])
    return dataclasses.replace(
        model,
        rows=rows,
        encoded=encoded,
        refined=None,
        labels=model.labels[like],
        confidence=np.concatenate([model.confidence, placement.fitted.confidence[new]]),
        outlier=np.concatenate([model.outlier, outlier]),
        crowding=crowding,
        levels=[dataclasses.replace(level, labels=level.labels[like]) for level in model.levels],
        hierarchy=model.hierarchy and model.hierarchy.take(like),
    )
