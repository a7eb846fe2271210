"""Chooses the items that the page features."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from clust.analysis.outliers import outlier_fence
from clust.io.run import Run
from clust.linalg import map_rows, row_lengths
from clust.partitions import cluster_means

MOST_CARDS = 2000
_OUTLIERS, _GROUPS, _GROUP_SIZE = 20, 100, 6
#: With more clusters than this, each shows half as many members.
_MANY_CLUSTERS = 60


@dataclass(frozen=True)
class Highlights:
    """Lists of items, by their position in the run."""

    typical: list[list[int]]
    borderline: list[list[int]]
    outliers: list[int]
    #: The largest groups of duplicates, each cut short and with its original first.
    duplicates: list[list[int]]

    @classmethod
    def of(cls, run: Run) -> Highlights:
        model, first = run.model, run.model.rows.first
        vectors, labels = model.reference.vectors, model.labels
        centers = cluster_means(vectors, labels)
        off_center = map_rows(
            lambda rows: row_lengths(vectors[rows] - centers[labels[rows]]), np.arange(len(labels))
        )
        # A copy would show the same thing twice.
        is_copy = run.duplicate_of[first] >= 0
        is_odd = model.outlier > outlier_fence(model.outlier)
        rank = off_center / (2.0 * off_center.max() or 1) + (is_odd + 2.0 * is_copy)
        most = 4 if model.n_clusters > _MANY_CLUSTERS else 8
        typical, borderline = [], []
        for rows in members(labels, np.argsort(rank, kind="stable"))[:MOST_CARDS]:
            # Even in a small cluster, the outer half is not typical.
            count = min(most, (len(rows) + 1) // 2)
            rest = rows[count:][~is_copy[rows[count:]]]
            doubts = np.lexsort((-off_center[rest], model.confidence[rest]))
            typical.append(first[rows[:count]].tolist())
            borderline.append(first[rest[doubts[: most // 2]]].tolist())
        oddest = np.argsort(-model.outlier, kind="stable")
        oddest = oddest[(is_odd & ~is_copy)[oddest]][:_OUTLIERS]
        return cls(typical, borderline, first[oddest].tolist(), _groups(run.duplicate_of))

    def by_importance(self) -> list[int]:
        """Every item once, so ordered that a cut leaves each part of the page something."""
        lists = [self.outliers, *self.typical[:_MANY_CLUSTERS], *self.borderline[:_MANY_CLUSTERS]]
        lists += [*self.duplicates]
        rest = [*self.typical[_MANY_CLUSTERS:], *self.borderline[_MANY_CLUSTERS:]]
        in_turn = (item for item in chain(*zip_longest(*rest)) if item is not None)
        return list(dict.fromkeys(chain(*lists, in_turn)))


def members(labels: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    """The positions in each cluster, in the given order."""
    grouped = order[np.argsort(labels[order], kind="stable")]
    return np.split(grouped, np.cumsum(np.bincount(labels))[:-1])


def _groups(duplicate_of: np.ndarray) -> list[list[int]]:
    originals, sizes = np.unique(duplicate_of[duplicate_of >= 0], return_counts=True)
    return [
        [original, *np.flatnonzero(duplicate_of == original)[: _GROUP_SIZE - 1].tolist()]
        for original in originals[np.argsort(-sizes, kind="stable")[:_GROUPS]].tolist()
    ]
