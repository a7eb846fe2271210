import numpy as np

from clust import Context, Metric, Truth, option
from clust.partitions import cluster_means


class Example(Metric):
    """The spread between clusters over that within them, as in the Calinski-Harabasz index."""

    higher_is_better = True

    penalty: float = option(1.0, "The higher, the more each further cluster costs", low=0)

    def score(self, labels: np.ndarray, context: Context, truth: Truth | None) -> float:
        rows, k = context.reference.vectors, len(np.unique(labels))
        if not 1 < k < len(rows):
            return np.nan  # Undefined.
        centers = cluster_means(rows, labels)[labels]
        between, within = np.square(centers - rows.mean(axis=0)), np.square(rows - centers)
        return float(between.sum() / within.sum() * (len(rows) - k) / (k - 1) ** self.penalty)
