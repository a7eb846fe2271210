"""A fitted pipeline: what it found, and how it labels new items."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clust.algorithms.graph import fuzzy_weights
from clust.algorithms.leaves import hierarchy_around
from clust.algorithms.levels import Level
from clust.algorithms.working_space import working_space
from clust.analysis import outliers
from clust.analysis.confidence import confidence
from clust.analysis.verdict import Appraisal, Verdict
from clust.api.components import Assigner, Refiner
from clust.api.context import Context
from clust.api.features import Features
from clust.engine.plan import Plan, Step
from clust.engine.stages import generalise, through_stages
from clust.hierarchy import Hierarchy
from clust.linalg import principal_axes
from clust.partitions import vote
from clust.vectors.distinct import DistinctRows, equal_rows
from clust.vectors.space import Space

#: As a share of the usual distance between neighbours; float16 rounds by less.
_SAME_ROW = 1e-3


@dataclass(frozen=True, eq=False)
class Labelling:
    """What a model says about each item."""

    cluster: np.ndarray
    confidence: np.ndarray
    outlier: np.ndarray

    @classmethod
    def of_distinct(
        cls, rows: DistinctRows, cluster: np.ndarray, confidence: np.ndarray, outlier: np.ndarray
    ) -> Labelling:
        at = rows.of_item
        return cls(cluster[at].astype(np.int64), confidence[at], outlier[at])


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Where some distinct rows lie among a model's."""

    #: For each, the model's equal row, or -1. The other arrays are of the rows without one.
    twins: np.ndarray
    values: np.ndarray
    #: In the reference space, with their nearest and the gaps to those; then the full distances.
    vectors: np.ndarray
    neighbors: np.ndarray
    gaps: np.ndarray
    distances: np.ndarray


@dataclass(frozen=True, eq=False)
class Model:
    """Every array here has one entry per distinct row; `rows` relates them to the items."""

    #: Its encoder is the fitted one.
    plan: Plan
    #: The winner's value on each axis of the search.
    settings: dict[str, Any]
    refiners: tuple[Step[Refiner], ...]
    #: None where no assigner made the partition, so that only neighbours can label new items.
    assigner: Step[Assigner] | None
    rows: DistinctRows
    encoded: Features
    #: The output of the last refiner, if one ran.
    refined: Features | None
    labels: np.ndarray
    #: The fitness of `labels`, as its metric gives it.
    score: float
    #: For each label of the assigner, the cluster that it became, or -1.
    cluster_of_label: np.ndarray
    confidence: np.ndarray
    outlier: np.ndarray
    crowding: outliers.Crowding
    #: Other partitions worth offering, coarsest first.
    levels: list[Level]
    #: It has `labels` as a level. Format 1 has neither this nor an appraisal.
    hierarchy: Hierarchy | None = None
    appraisal: Appraisal | None = None

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def reference(self) -> Space:
        return self.encoded.space

    @property
    def verdict(self) -> Verdict | None:
        return self.appraisal.verdict if self.appraisal else None

    @property
    def stability(self) -> float:
        return self.appraisal.stability if self.appraisal else math.nan

    @property
    def cluster_stability(self) -> np.ndarray:
        return self.appraisal.of_clusters if self.appraisal else np.full(self.n_clusters, math.nan)

    @property
    def parents(self) -> np.ndarray:
        """For each cluster, the one that holds most of it in the next coarser level, or -1."""
        coarser = [level for level in self.levels if level.n_clusters < self.n_clusters]
        if not coarser:
            return np.full(self.n_clusters, -1)
        shared = np.zeros((self.n_clusters, coarser[-1].n_clusters), int)
        np.add.at(shared, (self.labels, coarser[-1].labels), 1)
        return shared.argmax(axis=1)

    def tree(self) -> Hierarchy:
        return self.hierarchy or hierarchy_around(self.labels, working_space(self.reference))

    def split(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows go to one side: along their branch, else across their widest axis."""
        if (side := self.tree().split(rows)).any():
            return side
        centred = self.reference.vectors[rows] - self.reference.vectors[rows].mean(axis=0)
        return centred @ principal_axes(centred, 1)[:, 0] > 0

    def labelling(self) -> Labelling:
        """The fitted items' labels."""
        return Labelling.of_distinct(self.rows, self.labels, self.confidence, self.outlier)

    def surroundings(self, values: np.ndarray) -> Surroundings:
        """From the encoder's output for distinct rows."""
        # Found by content: in float32, a crowd of rows can share one spot and yet differ in label.
        twins, space = equal_rows(self.encoded.values, values), self.reference
        if not len(values := values[twins < 0]):
            none = np.empty((0, 1), np.float32)
            return Surroundings(twins, values, none, none.astype(np.int32), none, none)
        neighbors, gaps = space.nearest(vectors := space.projection(values))
        distances = space.distances_to(neighbors, values)
        return Surroundings(twins, values, vectors, neighbors, gaps, distances)

    def label(self, near: Surroundings, rows: DistinctRows, context: Context) -> Labelling:
        """Label new items, whose distinct `rows` lie `near`. None has a say in another's."""
        twins = near.twins
        columns = [fitted[twins] for fitted in (self.labels, self.confidence, self.outlier)]
        is_far = np.zeros(len(twins), bool)
        if len(new := np.flatnonzero(twins < 0)):
            found, familiarity = self._label_new(near, context)
            for column, of_new in zip(columns, found, strict=True):
                column[new] = of_new
            is_far[new] = familiarity < 1
            is_far = is_far[rows.of_item]
            # Among a few items, chance alone can put most just past the fence.
            if is_far.mean() > 0.5 and (is_far.sum() >= 5 or np.median(familiarity) < 0.5):
                context.warn(
                    f"Most new items ({is_far.sum():,} of {len(is_far):,}) lie far from all that "
                    "were fitted, so their clusters mean little. Check their units and their kind."
                )
        return Labelling.of_distinct(rows, *columns)

    def _label_new(
        self, near: Surroundings, context: Context
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """The columns of a `Labelling`, and how familiar each row is."""
        space, values, vectors = self.reference, near.values, near.vectors
        neighbors, gaps, distances = near.neighbors, near.gaps, near.distances
        labels = vote(self.labels[neighbors], fuzzy_weights(gaps, fixed_rate=True))
        stated = None
        if self.assigner and generalise(self.refiners, self.assigner):
            labels, stated = self._label_by_stages(values, context, labels)
        sure = confidence(vectors, neighbors, gaps, labels, space.vectors, self.labels, stated)
        if self.appraisal:
            sure *= self.appraisal.trust[labels]
        outlier = self.crowding.outlier_scores(neighbors, distances)
        familiarity = outliers.familiarity(outlier, self.outlier)
        nearest = neighbors[np.arange(len(values)), distances.argmin(axis=1)]
        is_twin = distances.min(axis=1) <= _SAME_ROW * self.crowding.usual
        own = labels, sure * familiarity, outlier
        fitted = self.labels, self.confidence, self.outlier
        columns = [np.where(is_twin, b[nearest], a) for a, b in zip(own, fitted, strict=True)]
        return columns, np.where(is_twin, 1, familiarity)

    def _label_by_stages(
        self, values: np.ndarray, context: Context, voted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The stages' labels and confidence; the vote where they name no cluster that exists."""
        assert self.assigner
        features = Features(values, self.encoded.distance, self.encoded.head)
        found = through_stages(self.refiners, self.assigner, features, context)
        known = (found.labels >= 0) & (found.labels < len(self.cluster_of_label))
        labels = np.where(known, self.cluster_of_label[np.where(known, found.labels, 0)], -1)
        stated = None if found.confidence is None else np.where(labels < 0, 0, found.confidence)
        return np.where(labels < 0, voted, labels), stated
