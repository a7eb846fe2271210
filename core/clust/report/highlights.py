"""Chooses the items that the page features."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from clust.analysis.outliers import outlier_fence
from clust.io.run import Run
from clust.linalg import map_rows, row_lengths
from clust.partitions import cluster_means, compact, members_of

MOST_CARDS = 2000
_OUTLIERS, _GROUPS, _GROUP_SIZE = 20, 100, 6
#: With more clusters than this, each shows half as many members.
_MANY_CLUSTERS = 60


class Copies(NamedTuple):
    #: The first few, with the original in front.
    items: list[int]
    size: int


@dataclass(frozen=True)
class Highlights:
    """Lists of items, by their position in the run."""

    #: In the order of the clusters' ids.
    typical: list[list[int]]
    borderline: list[list[int]]
    outliers: list[int]

    @classmethod
    def of(cls, run: Run) -> Highlights:
        labelling, rows = run.labelling, run.model.rows
        labels = compact(labelling.cluster)
        off_center = _off_center(run, labels)
        # A copy would show the same thing twice.
        is_copy = run.duplicate_of >= 0
        originals = np.flatnonzero(~is_copy)
        is_copy[originals] = True
        is_copy[originals[np.unique(rows.of_item[originals], return_index=True)[1]]] = False
        is_odd = labelling.outlier > outlier_fence(run.model.outlier)
        rank = off_center / (2.0 * off_center.max() or 1) + (is_odd + 2.0 * is_copy)
        most = 4 if labels.max() >= _MANY_CLUSTERS else 8
        typical, borderline = [], []
        for members in members_of(labels)[:MOST_CARDS]:
            own = members[np.argsort(rank[members], kind="stable")]
            own = own[: max(1, np.count_nonzero(~is_copy[own]))]
            # Even in a small cluster, the outer half is not typical.
            count = min(most, (len(own) + 1) // 2)
            rest = own[count:]
            doubts = np.lexsort((-off_center[rest], labelling.confidence[rest]))
            typical.append(own[:count].tolist())
            borderline.append(rest[doubts[: most // 2]].tolist())
        odd = np.flatnonzero(is_odd & ~is_copy)
        oddest = odd[np.argsort(-labelling.outlier[odd], kind="stable")]
        return cls(typical, borderline, oddest[:_OUTLIERS].tolist())

    def by_importance(self, copies: list[Copies]) -> list[int]:
        """Every item once, so ordered that a cut leaves each part of the page something."""
        lists = [self.outliers, *self.typical[:_MANY_CLUSTERS], *self.borderline[:_MANY_CLUSTERS]]
        lists += [group.items for group in copies]
        rest = [*self.typical[_MANY_CLUSTERS:], *self.borderline[_MANY_CLUSTERS:]]
        in_turn = (item for item in chain(*zip_longest(*rest)) if item is not None)
        return list(dict.fromkeys(chain(*lists, in_turn)))


def largest_copies(copy_of: np.ndarray) -> list[Copies]:
    """The largest groups, from each item's original or -1."""
    originals, sizes = np.unique(copy_of[copy_of >= 0], return_counts=True)
    groups = []
    for at in np.argsort(-sizes, kind="stable")[:_GROUPS]:
        repeats = np.flatnonzero(copy_of == originals[at])[: _GROUP_SIZE - 1]
        groups.append(Copies([int(originals[at]), *repeats.tolist()], int(sizes[at]) + 1))
    return groups


def _off_center(run: Run, labels: np.ndarray) -> np.ndarray:
    """Each item's distance from the mean of its cluster's distinct rows."""
    rows, vectors = run.model.rows, run.model.reference.vectors
    # A cluster that holds only copies of other clusters' rows has its centre at the origin.
    centers = np.zeros((labels.max() + 1, vectors.shape[1]), vectors.dtype)
    of_row = labels[rows.first]
    centers[: of_row.max() + 1] = cluster_means(vectors, of_row)

    def distances(block: np.ndarray) -> np.ndarray:
        return row_lengths(vectors[block] - centers[of_row[block]])

    return map_rows(distances, np.arange(len(vectors)))[rows.of_item]
