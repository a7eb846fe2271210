"""Clusters within clusters: a binary tree whose leaves are small groups of rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clust.errors import InputError
from clust.partitions import compact


class Branches:
    """The branches of a tree: its M leaves, then one for each of `merges` (M - 1, 2).

    In `order`, each branch's leaves lie side by side, from its `start` to its `stop`.
    """

    def __init__(self, merges: np.ndarray) -> None:
        self.merges, self.n_leaves = merges, len(merges) + 1
        pairs = merges.tolist()
        width, start = [1] * self.n_leaves, [0] * (2 * self.n_leaves - 1)
        for first, second in pairs:
            width.append(width[first] + width[second])
        for branch, (first, second) in zip(range(len(start))[::-1], pairs[::-1], strict=False):
            start[first], start[second] = start[branch], start[branch] + width[first]
        self.start = np.array(start)
        self.stop = self.start + np.array(width)
        self.order = np.argsort(self.start[: self.n_leaves])
        #: For each branch, the merge that ends it. The root has the last, as its children do.
        self.ended_by = np.full(len(start), len(merges) - 1)
        self.ended_by[merges] = np.arange(len(merges))[:, None]
        #: For each merge, the place in `order` at which its second branch begins.
        self.seam = self.start[merges[:, 1]]

    def running(self, of_leaves: np.ndarray) -> np.ndarray:
        """Running sums in `order`, from 0."""
        sums = np.zeros((self.n_leaves + 1, *of_leaves.shape[1:]), of_leaves.dtype)
        np.cumsum(of_leaves[self.order], axis=0, out=sums[1:])
        return sums

    def sums(self, of_leaves: np.ndarray) -> np.ndarray:
        """For each branch, the sum over its leaves."""
        running = self.running(of_leaves)
        return running[self.stop] - running[self.start]

    def sums_within(self, of_merges: np.ndarray) -> np.ndarray:
        """For each branch, the sum over the merges that made it."""
        running = np.zeros(self.n_leaves)
        running[self.seam] = of_merges
        running = running.cumsum()
        return running[self.stop - 1] - running[self.start]

    def meetings(self) -> np.ndarray:
        """(M, M): the merge in which two different leaves meet."""
        at_seam = np.zeros(self.n_leaves, np.min_scalar_type(self.n_leaves))
        at_seam[self.seam] = np.arange(len(self.merges))
        latest = np.maximum.accumulate(np.tri(self.n_leaves, k=-1, dtype=bool).T * at_seam, axis=1)
        places = self.start[: self.n_leaves]
        return (latest + latest.T).take(places, axis=0).take(places, axis=1)

    def standing(self, n_merges: int) -> np.ndarray:
        """The branches that the first `n_merges` leave, in `order`."""
        if n_merges == len(self.merges):
            return np.array([2 * n_merges])
        found = np.flatnonzero(self.ended_by[: self.n_leaves + n_merges] >= n_merges)
        return found[np.argsort(self.start[found])]

    def labels(self, branches: np.ndarray) -> np.ndarray:
        """For each leaf, its place among these `branches`, which cover the tree in `order`."""
        widths = self.stop[branches] - self.start[branches]
        return np.arange(len(branches), dtype=np.int32).repeat(widths)[self.start[: self.n_leaves]]


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Nested partitions of some rows, one for each number of clusters up to `finest`.

    Attributes
    ----------
    leaf_of_row : integers (N,)
        A leaf may be empty.
    merges : integers (M - 1, 2)
        As in SciPy's linkage, row i names the two branches that form branch M + i. Undoing them
        from the last gives the partitions.
    rivals : integers (R, M - 1, 2), optional
        Other fair ways to merge the same leaves. The more they differ, the less stable a cut is.
    """

    leaf_of_row: np.ndarray
    merges: np.ndarray
    rivals: np.ndarray | None = None

    @cached_property
    def branches(self) -> Branches:
        return Branches(self.merges)

    @cached_property
    def leaf_sizes(self) -> np.ndarray:
        return np.bincount(self.leaf_of_row, minlength=len(self.merges) + 1)

    @cached_property
    def splits(self) -> np.ndarray:
        """The merges of two branches with rows, last first. Undoing i gives i + 1 clusters."""
        return np.flatnonzero(self.branches.sums(self.leaf_sizes)[self.merges].all(axis=1))[::-1]

    @property
    def finest(self) -> int:
        return len(self.splits) + 1

    def cut(self, n_clusters: int) -> np.ndarray:
        """The labels (N,) of that level."""
        if not 1 <= n_clusters <= self.finest:
            raise InputError(f"The hierarchy has 1 to {self.finest} clusters, not {n_clusters}.")
        done = self.splits[n_clusters - 2] if n_clusters > 1 else len(self.merges)
        return compact(self.branches.labels(self.branches.standing(done))[self.leaf_of_row])

    def has_level(self, labels: np.ndarray) -> bool:
        """Whether a cut gives this partition, which is numbered from 0 without gaps."""
        if (count := int(labels.max()) + 1) > self.finest:
            return False
        cut, names = self.cut(count), np.empty(count, labels.dtype)
        names[cut] = labels
        return np.array_equal(names[cut], labels)

    def split(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows lie on the lesser side of the highest merge that divides them."""
        places = self.branches.start[self.leaf_of_row[rows]]
        seams = self.branches.seam
        dividing = seams[(seams > places.min()) & (seams <= places.max())]
        return places >= dividing[-1] if len(dividing) else np.zeros(len(places), bool)

    def take(self, rows: np.ndarray) -> Hierarchy:
        """For other rows, each in the place of one of these."""
        return replace(self, leaf_of_row=self.leaf_of_row[rows])

    def following(self, before: np.ndarray, after: np.ndarray, neighbors: np.ndarray) -> Hierarchy:
        """With `after` as a level in the place of `before`: a row that moved joins a neighbour."""
        moved = np.flatnonzero(before != after)
        is_home = before[neighbors[moved]] == after[moved, None]
        any_member = np.zeros(before.max() + 1, int)
        any_member[before] = np.arange(len(before))
        rows = np.arange(len(before))
        nearest = neighbors[moved, is_home.argmax(axis=1)] if len(moved) else moved
        rows[moved] = np.where(is_home.any(axis=1), nearest, any_member[after[moved]])
        return self.take(rows)
