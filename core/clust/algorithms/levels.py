"""What each split of a hierarchy costs and gains, and the levels that are worth offering."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from clust.algorithms.leaves import links_between
from clust.algorithms.working_space import working_space
from clust.hierarchy import Hierarchy
from clust.partitions import cluster_means, size_ranks
from clust.vectors.space import Space

#: Levels closer in count than this factor tell the same story.
_APART = 1.3
#: A second level on one side must stand out by this factor.
_STANDS_OUT = 3.0
#: A finer level has at most this many times the clusters, and this share of the modularity.
_FINEST, _LEAST_MODULARITY = 8, 0.9


@dataclass(frozen=True, eq=False)
class Level:
    """A partition of the distinct rows."""

    labels: np.ndarray
    score: float

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def by_size(self, counts: np.ndarray) -> Level:
        """Numbered from the largest cluster."""
        return Level(size_ranks(self.labels, counts)[self.labels], self.score)


class Splits:
    """Entry i of each array belongs to the split that turns i + 1 clusters into i + 2."""

    def __init__(self, hierarchy: Hierarchy, space: Space) -> None:
        space, tree, splits = working_space(space), hierarchy.branches, hierarchy.splits
        sides = tree.merges[splits].T
        links = links_between(hierarchy.leaf_of_row, space, tree.n_leaves)
        links /= links.sum(dtype=float)
        self._links, self._volumes = links, links.sum(axis=1, dtype=float)
        volumes = tree.sums(self._volumes)[sides]
        np.fill_diagonal(links, 0)
        #: The share of all edge weight that it cuts, and the share that chance would give it.
        self._cut = np.bincount(tree.meetings().ravel(), links.ravel(), len(tree.merges))[splits]
        self._by_chance = 2 * volumes.prod(axis=0) / volumes.sum(axis=0)
        self._modularity = np.cumsum(2 * volumes.prod(axis=0) - self._cut)
        sums = np.zeros((tree.n_leaves, space.vectors.shape[1]))
        means = cluster_means(space.vectors, hierarchy.leaf_of_row)
        sums[: len(means)] = means * hierarchy.leaf_sizes[: len(means), None]
        sizes = tree.sums(hierarchy.leaf_sizes)[sides]
        first, second = tree.sums(sums)[sides] / sizes[..., None]
        self._scatter = np.square(first - second).sum(axis=1) / (1 / sizes).sum(axis=0) + 1e-30

    def leaks(self, of_leaves: np.ndarray) -> np.ndarray:
        """For each cluster of the leaves, the share of its edges' weight that leaves it."""
        leaving = self._links.sum(axis=1, where=of_leaves[:, None] != of_leaves)
        return np.bincount(of_leaves, leaving) / (np.bincount(of_leaves, self._volumes) + 1e-30)

    def porosity(self, n_clusters: int, past: int = 0) -> float:
        """How many edges cross that level's borders, beside the cuts through its clusters that
        would come next: near 0 for separate groups, and about 1 in a cloud. Only the borders
        `past` so many first splits count."""
        if n_clusters > len(self._cut):
            return 0.0
        borders, within = (
            (self._cut[part].sum() + 1e-9) / (self._by_chance[part].sum() + 1e-6)
            for part in (slice(past, n_clusters - 1), slice(n_clusters - 1, 3 * n_clusters))
        )
        return float(borders / max(within, 1e-3))

    def other_levels(self, n_clusters: int, most: int) -> list[int]:
        """On each side of `n_clusters` the count that stands out most, and perhaps a second."""
        counts = np.arange(2, min(most, _FINEST * n_clusters, len(self._cut)) + 1)
        if not 1 < n_clusters <= len(self._cut) + 1 or not len(counts):
            return []
        window = -(-counts // 6)
        ends = np.clip([counts - 1 - window, counts - 1, counts - 1 + window], 0, len(self._cut))

        def before_and_after(of_splits: np.ndarray) -> np.ndarray:
            return (
                np.diff(np.r_[0, of_splits.cumsum()][ends], axis=0) / np.diff(ends, axis=0) + 1e-30
            )

        # A natural level ends the splits that explain much and cut few edges.
        merit = before_and_after(self._scatter) / (
            before_and_after(self._cut) / before_and_after(self._by_chance) + 0.01
        )
        strength, modularity = merit[0] / merit[1], self._modularity
        is_sound = modularity[counts - 2] >= _LEAST_MODULARITY * modularity[n_clusters - 2]
        is_open, chosen = _apart(counts, n_clusters), []
        for side in (counts < n_clusters, (counts > n_clusters) & is_sound):
            for least in (1, _STANDS_OUT):
                if len(found := np.flatnonzero(side & is_open & (strength > least))):
                    chosen.append(int(counts[found[strength[found].argmax()]]))
                    is_open &= _apart(counts, chosen[-1])
        return sorted(chosen)


def _apart(counts: np.ndarray, count: int) -> np.ndarray:
    return np.abs(np.log(counts / count)) >= math.log(_APART)
