"""Places new items among the clusters as the user has them."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from clust.algorithms.graph import fuzzy_weights
from clust.analysis.novelty import Novelty
from clust.api.context import Context
from clust.corrections.clusters import Clusters
from clust.engine.model import Labelling, Model, Surroundings
from clust.partitions import vote
from clust.vectors.distinct import DistinctRows, distinct_rows

#: Under every real weight, and yet not zero, as a row may have no voter at all.
_NO_VOTE = 1e-35
#: As a share of the usual distance between neighbours.
_SAME_ROW = 1e-3


@dataclass(frozen=True, eq=False)
class Placement:
    """Its arrays have an entry for each new item, unless they say otherwise."""

    rows: DistinctRows
    #: By the model alone, and with the corrections.
    fitted: Labelling
    labelling: Labelling
    novel: np.ndarray
    #: The position of the run's item that it goes with, through every correction.
    leader: np.ndarray
    #: The model's nearest row with the same fitted label.
    kin: np.ndarray
    #: The distinct rows that the run has no twin of, and how novel those are.
    strangers: np.ndarray
    novelty: Novelty


def place(model: Model, clusters: Clusters, values: np.ndarray, context: Context) -> Placement:
    """The model gives a cluster, and the neighbours in it say what became of that part of it.

    Neighbours that the user moved vote too: one stray is outvoted, but a moved region holds.
    """
    rows, first = distinct_rows(values), model.rows.first
    near = model.surroundings(values[rows.first])
    fitted, new = model.label(near, rows, context), np.flatnonzero(near.twins < 0)
    kin, leading, is_twin = near.twins.copy(), near.twins.copy(), near.twins >= 0
    if len(new):
        labels = fitted.cluster[rows.first[new]]
        kin[new], leading[new], is_twin[new] = _kin(model, clusters, near, labels)
    leader, is_other, strangers = first[leading], ~is_twin[new], np.flatnonzero(~is_twin)
    others = (part[is_other] for part in (near.values, near.neighbors, near.distances))
    novelty = Novelty.of(model.reference, model.crowding, ~clusters.unsure[first], *others)
    novel = is_twin & clusters.unsure[leader]
    novel[strangers] = novelty.is_novel
    at = rows.of_item
    confidence = np.where((is_twin & clusters.placed[leader])[at], np.float32(1), fitted.confidence)
    labelling = dataclasses.replace(
        fitted, cluster=clusters.of_item[leader[at]], confidence=confidence
    )
    return Placement(rows, fitted, labelling, novel[at], leader[at], kin[at], strangers, novelty)


def _kin(
    model: Model, clusters: Clusters, near: Surroundings, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row its `Placement.kin`, its leader's row, and whether it all but equals its kin."""
    neighbors, distances, each = near.neighbors, near.distances, np.arange(len(labels))
    is_kin = model.labels[neighbors] == labels[:, None]
    closest = np.where(is_kin, distances, np.inf).argmin(axis=1)
    fallback = _plain_rows(model, clusters)[labels]
    kin = np.where(is_kin.any(axis=1), neighbors[each, closest], fallback)
    is_twin = is_kin.any(axis=1) & (distances[each, closest] <= _SAME_ROW * model.crowding.usual)

    items = model.rows.first[neighbors]
    theirs, votes = clusters.of_item[items], is_kin | clusters.relocated[items]
    winner = vote(theirs, np.where(votes, fuzzy_weights(near.gaps), _NO_VOTE))
    voter = neighbors[each, (votes & (theirs == winner[:, None])).argmax(axis=1)]
    return kin, np.where(is_twin, kin, np.where(votes.any(axis=1), voter, fallback)), is_twin


def _plain_rows(model: Model, clusters: Clusters) -> np.ndarray:
    """For each fitted cluster, a row that went where most of its rows went."""
    pairs = model.labels.astype(np.int64) * clusters.next_id + clusters.of_item[model.rows.first]
    _, rows, counts = np.unique(pairs, return_index=True, return_counts=True)
    rows = rows[np.argsort(-counts, kind="stable")]
    return np.asarray(rows[np.unique(model.labels[rows], return_index=True)[1]])
