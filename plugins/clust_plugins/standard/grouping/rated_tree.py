"""A tree whose merges have been rated, and the cut that the ratings favour."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from clust import Branches
from clust_plugins.standard.grouping import network
from clust_plugins.standard.grouping.leaf_sums import LeafSums
from clust_plugins.standard.grouping.merge_measures import MergeMeasures

#: The share of an affinity that comes from how low two leaves meet. It orders what is sure.
_BY_DEPTH = 0.1


def togetherness(tree: Branches, pairs: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """For each merge, from 0 to 1; over a half if it lies within a branch that is best left whole.

    A merge gains, for each of the `pairs` of rows that it joins, its chance less a half. A branch
    is best whole if its own merge gains more than the best cut below it would.
    """
    count, merges = tree.n_leaves, tree.merges.tolist()
    losses, margins = [0.0] * count, []
    for (first, second), gain in zip(merges, (pairs * (chances - 0.5)).tolist(), strict=True):
        margins.append(margin := gain + losses[first] + losses[second])
        losses.append(min(margin, 0))
    together, above = (0.5 + margins / pairs).clip(0, 1).tolist(), tree.ended_by[count:].tolist()
    # Whether there are groups at all is asked elsewhere.
    together[-1] = min(together[-1], 0.3)
    for merge in range(len(together) - 2, -1, -1):
        together[merge] = max(together[merge], together[above[merge]])
    return np.array(together)


@dataclass(frozen=True, eq=False)
class RatedTree:
    tree: Branches
    meetings: np.ndarray
    together: np.ndarray
    #: For each merge, from 0 for the whole input to 1 for two rows.
    depth: np.ndarray

    @classmethod
    def of(cls, leaves: LeafSums, tree: Branches) -> RatedTree:
        measures = MergeMeasures(leaves, tree)
        sizes, chances = measures.sizes, network.chances(network.shipped().layers, measures.table())
        together = togetherness(tree, sizes[tree.merges].prod(axis=1), chances)
        depth = np.log(sizes[-1] / sizes[tree.n_leaves :]) / np.log(sizes[-1])
        return cls(tree, measures.meetings, together, depth)

    def labels(self) -> np.ndarray:
        """For each leaf, with each branch cut at its own depth."""
        tree = self.tree
        is_whole = np.r_[np.ones(tree.n_leaves, bool), self.together > 0.5]
        tops = np.flatnonzero(is_whole & ~is_whole[tree.n_leaves + tree.ended_by])
        return tree.labels(tops[np.argsort(tree.start[tops])])

    def affinity(self) -> np.ndarray:
        blend = self.together * (1 - _BY_DEPTH * (1 - self.depth)) + 2e-3
        return blend.astype(np.float32).take(self.meetings)
