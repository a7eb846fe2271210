"""Scores against the true labels."""

import math
from abc import abstractmethod
from typing import Literal

import numpy as np

from clust import Context, Metric, Truth, option


class LabelMetric(Metric):
    """Imports wait until a score is asked for, as most runs have no labels."""

    needs_labels = True

    def score(self, labels: np.ndarray, context: Context, truth: Truth | None) -> float:
        assert truth is not None
        classes, clusters = truth.beside(labels)
        return float(self.compare(classes, clusters)) if len(classes) else math.nan

    @abstractmethod
    def compare(self, classes: np.ndarray, clusters: np.ndarray) -> float: ...


class Accuracy(LabelMetric):
    """The share of items that agree under the best one-to-one matching of clusters to classes."""

    def compare(self, classes: np.ndarray, clusters: np.ndarray) -> float:
        from scipy.optimize import linear_sum_assignment
        from sklearn.metrics.cluster import contingency_matrix

        table = contingency_matrix(classes, clusters)
        return table[linear_sum_assignment(table, maximize=True)].sum() / len(classes)


class Nmi(LabelMetric):
    """Mutual information over an average of the two entropies."""

    average: Literal["arithmetic", "geometric", "min", "max"] = option(
        "arithmetic", "How the entropies are averaged"
    )

    def compare(self, classes: np.ndarray, clusters: np.ndarray) -> float:
        from sklearn.metrics import normalized_mutual_info_score

        return normalized_mutual_info_score(classes, clusters, average_method=self.average)


class Ami(LabelMetric):
    """Mutual information, adjusted so that chance scores 0."""

    def compare(self, classes: np.ndarray, clusters: np.ndarray) -> float:
        from sklearn.metrics import adjusted_mutual_info_score

        return adjusted_mutual_info_score(classes, clusters)


class Ari(LabelMetric):
    """Agreement on pairs of items, adjusted so that chance scores 0."""

    def compare(self, classes: np.ndarray, clusters: np.ndarray) -> float:
        from sklearn.metrics import adjusted_rand_score

        return adjusted_rand_score(classes, clusters)


class Fmi(LabelMetric):
    """The geometric mean of precision and recall on pairs of items."""

    def compare(self, classes: np.ndarray, clusters: np.ndarray) -> float:
        from sklearn.metrics import fowlkes_mallows_score

        return fowlkes_mallows_score(classes, clusters)
