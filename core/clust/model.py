"""A fitted pipeline: what it found, and how it labels new items."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from clust import diagnostics
from clust.components import Assigner, Refiner
from clust.context import Context
from clust.distinct import DistinctRows
from clust.features import Features
from clust.levels import Level
from clust.partitions import vote
from clust.plan import Plan, Step
from clust.space import Space
from clust.stages import output_of

#: Rounding in the projection moves a fitted row by less than this.
_SAME_ROW = 1e-5


@dataclass(frozen=True, eq=False)
class Labelling:
    """The columns of labels.csv, one entry per item."""

    cluster: np.ndarray
    confidence: np.ndarray
    outlier: np.ndarray
    #: The position of the earlier item that this one repeats, or -1.
    duplicate_of: np.ndarray

    @classmethod
    def of_distinct(
        cls, rows: DistinctRows, cluster: np.ndarray, confidence: np.ndarray, outlier: np.ndarray
    ) -> Labelling:
        at = rows.of_item
        original = np.where(rows.first[at] == np.arange(len(at)), -1, rows.first[at])
        return cls(cluster[at].astype(np.int64), confidence[at], outlier[at], original)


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
    levels: list[Level]

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def reference(self) -> Space:
        return self.encoded.space

    def labelling(self) -> Labelling:
        """The fitted items' labels."""
        return Labelling.of_distinct(self.rows, self.labels, self.confidence, self.outlier)

    def label(self, values: np.ndarray, rows: DistinctRows, context: Context) -> Labelling:
        """Label new items from the encoder's output for them."""
        values = values[rows.first]
        neighbors, distances = self.reference.nearest(values, diagnostics.NEIGHBORS)
        weights = diagnostics.neighbor_weights(distances)
        labels, confidence = vote(self.labels[neighbors], weights)
        if self.assigner and all(s.component.generalises for s in (*self.refiners, self.assigner)):
            self._label_by_stages(values, context, labels, confidence)
        outlier = diagnostics.outlier_scores(distances, self.reference)
        is_fitted = distances[:, 0] <= _SAME_ROW
        for column, fitted in zip(
            (labels, confidence, outlier), (self.labels, self.confidence, self.outlier), strict=True
        ):
            column[is_fitted] = fitted[neighbors[is_fitted, 0]]
        return Labelling.of_distinct(rows, labels, confidence, outlier)

    def _label_by_stages(
        self, values: np.ndarray, context: Context, labels: np.ndarray, confidence: np.ndarray
    ) -> None:
        """Overwrite the neighbours' vote wherever the stages name a cluster that exists."""
        assert self.assigner
        features = Features(values, self.encoded.distance, self.encoded.head)
        for step in self.refiners:
            features = output_of(
                step.component, step.component.transform(features, context), features
            )
        found = self.assigner.component.predict(features, context)
        known = (found.labels >= 0) & (found.labels < len(self.cluster_of_label))
        known[known] = self.cluster_of_label[found.labels[known]] >= 0
        labels[known] = self.cluster_of_label[found.labels[known]]
        if found.confidence is not None:
            confidence[known] = found.confidence[known]
