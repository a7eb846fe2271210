"""The paper's indices, computed from hard labels in the reference space.

Nothing that a candidate trained enters them, as a refiner could raise every term by shrinking its
clusters. So the neighbours' label shares stand in for the head's probabilities, compactness is
bounded and falls with the spread, and the entropy is divided by log K.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from clust import Context, Metric, Space, Truth, option
from clust.algorithms.silhouette import mean_silhouette
from clust.linalg import map_rows, row_lengths
from clust.partitions import cluster_means, compact

_NEIGHBORS, _SILHOUETTE_SAMPLE, _SURE = 10, 5000, 0.6


@dataclass(frozen=True)
class Terms:
    silhouette: float
    entropy: float
    stability: float
    unsure: float
    compactness: float
    davies_bouldin: float
    coverage: float

    @property
    def sehi(self) -> float:
        plain = (
            0.25 * self.silhouette
            + 0.20 * (1 - self.entropy)
            + 0.20 * self.stability
            - 0.15 * self.unsure
            + 0.20 * self.compactness
        )
        return 0.85 * plain + 0.15 / (1 + self.davies_bouldin)

    @property
    def uci(self) -> float:
        parts = self.compactness, self.silhouette, 1 - self.entropy, self.coverage, 1 - self.unsure
        return sum(parts) / 5


def measure(labels: np.ndarray, space: Space) -> Terms:
    labels, vectors = compact(labels), space.vectors
    sizes, variance = np.bincount(labels), float(vectors.var(axis=0).sum())
    if len(sizes) < 2 or not variance:
        return Terms(*[math.nan] * 7)
    around = np.column_stack([labels, labels[space.neighbors(_NEIGHBORS)[0]]])
    # For each slot, the share of the neighbourhood that has that slot's label.
    shares = map_rows(lambda rows: (rows[:, :, None] == rows[:, None]).mean(axis=2), around)
    centers = cluster_means(vectors, labels)
    radii = row_lengths(vectors - centers[labels])
    spreads = np.bincount(labels, radii) / sizes
    gaps = np.maximum(cdist(centers, centers), 1e-30) + np.diag(np.full(len(sizes), np.inf))
    return Terms(
        silhouette=mean_silhouette(space.vectors.__getitem__, labels, _SILHOUETTE_SAMPLE),
        entropy=float(-np.log(shares).mean() / math.log(len(sizes))),
        stability=float((around[:, 1:] == around[:, :1]).mean()),
        unsure=float((shares.max(axis=1) < _SURE).mean()),
        compactness=1 / (1 + float((np.bincount(labels, radii**2) / sizes).mean()) / variance),
        davies_bouldin=float(((spreads[:, None] + spreads) / gaps).max(axis=1).mean()),
        coverage=float((radii <= math.sqrt(variance)).mean()),
    )


class Sehi(Metric):
    """SEHI*: silhouette, entropy, stability, unsure items, compactness and Davies-Bouldin."""

    def score(self, labels: np.ndarray, context: Context, truth: Truth | None) -> float:
        return measure(labels, context.reference).sehi


class Uci(Metric):
    """UCIext: the mean of compactness, silhouette, certainty, coverage and sure items."""

    def score(self, labels: np.ndarray, context: Context, truth: Truth | None) -> float:
        return measure(labels, context.reference).uci


class Internal(Metric):
    """The label-free part of the paper's fitness."""

    weight: float = option(0.5, "The share of SEHI*; UCIext gets the rest", low=0, high=1)

    def score(self, labels: np.ndarray, context: Context, truth: Truth | None) -> float:
        terms = measure(labels, context.reference)
        return self.weight * terms.sehi + (1 - self.weight) * terms.uci


class Composite(Internal):
    """0.45 NMI + 0.30 ARI + 0.15 FMI + 0.10 of the label-free part: what the paper searches for."""

    needs_labels = True

    def score(self, labels: np.ndarray, context: Context, truth: Truth | None) -> float:
        return 0.10 * super().score(labels, context, truth) + sum(
            weight * context.build("metric", name).score(labels, context, truth)
            for name, weight in (("nmi", 0.45), ("ari", 0.30), ("fmi", 0.15))
        )
