"""The one hierarchy that several rated trees agree on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clust import Branches, Hierarchy, Sharing, Space
from clust.kernels import Linkage, agglomerate
from clust_plugins.standard.grouping.leaf_sums import LeafSums
from clust_plugins.standard.grouping.rated_tree import RatedTree
from clust_plugins.standard.grouping.whole_cuts import best_cut

#: A branch under this share of the typical cluster needs less affinity to join another.
_STRAY = 0.15
#: Two branches with more affinity than this, after that favour, are one cluster.
_MAJORITY = 0.55
#: A small cluster must keep this share of its edges.
_COHESIVE = 0.6
#: A partition that cuts under this share of the edges leaves no doubt.
_CLEAN = 0.005

#: A tree's graph weight, balance and spanning.
Shape = tuple[float, float, float]


class Forest(Sharing):
    """The trees over one set of leaves, each grown and rated once."""

    def __init__(
        self, vectors: np.ndarray, reference: Space, n_leaves: int, alone: tuple[int, ...] = ()
    ) -> None:
        """The rows that are `alone` are each a cluster."""
        super().__init__()
        self.leaves, self._alone = LeafSums(vectors, reference, n_leaves, alone), alone

    @classmethod
    def of(cls, reference: Space, n_leaves: int, alone: tuple[int, ...] = ()) -> Forest:
        return reference.shared(
            ("forest", n_leaves, alone), lambda: cls(reference.vectors, reference, n_leaves, alone)
        )

    def tree(self, shape: Shape) -> RatedTree:
        shape = self._in_effect(shape)
        return self.shared(shape, lambda: RatedTree.of(self.leaves, self.leaves.grow(*shape)))

    def distinct(self, shapes: Sequence[Shape]) -> list[Shape]:
        return sorted(set(map(self._in_effect, shapes)))

    def _in_effect(self, shape: Shape) -> Shape:
        return shape[0], shape[1], shape[2] * self.leaves.is_thin

    def affinity(self, shapes: Sequence[Shape]) -> np.ndarray:
        """(M, M): from 0 to 1, how surely two leaves belong together."""
        affinity = self.tree(shapes[0]).affinity()
        for shape in shapes[1:]:
            affinity += self.tree(shape).affinity()
        affinity /= len(shapes)
        np.fill_diagonal(affinity, 1)
        return affinity

    def agreed(
        self, shapes: Sequence[Shape], strays: int, min_size: int, counts: np.ndarray | None
    ) -> tuple[Hierarchy, int]:
        """The hierarchy of the trees' mean affinity, and the number of clusters to cut it at.

        A cluster of up to `strays` items joins another, unless it is a separate group. No branch is
        under `min_size`. Only for these two do a row's `counts` matter.
        """
        leaves, affinity = self.leaves, self.affinity(shapes)
        items, is_apart = np.bincount(leaves.of_row, counts), leaves.is_apart & (leaves.sizes >= 3)
        is_apart[alone := leaves.of_row[list(self._alone)]] = True
        affinity[alone] = affinity[:, alone] = 1e-6
        is_group = (items > strays) | is_apart
        sizes = items if min_size else np.maximum(leaves.sizes, is_group * (strays + 1))
        links = affinity * np.outer(sizes, sizes).astype(np.float32)
        tree, done = _clusters(leaves.gaps, links, sizes, strays, min_size)
        clusters = tree.standing(done)
        totals = tree.sums(sizes)[clusters]

        def between(of_leaves: np.ndarray) -> np.ndarray:
            """For two clusters, the sum over their leaves, for each pair of their rows."""
            rows = np.add.reduceat(of_leaves[tree.order], tree.start[clusters], dtype=float)
            sums = np.add.reduceat(rows[:, tree.order], tree.start[clusters], axis=1)
            return sums / np.outer(totals, totals)

        # A small cluster that many of its edges leave only lies between others, as a stray does.
        edges = between(leaves.links) * totals
        is_filler = edges.diagonal() < _COHESIVE * edges.sum(axis=1)
        is_filler &= totals < 2 * _STRAY * (totals @ totals) / totals.sum()
        is_filler &= (tree.sums(is_apart * 1)[clusters] == 0) & (strays > 0)
        weights = np.where(is_filler, 1 / len(totals), totals)

        # Above the clusters, affinities are all but 0, so their gaps and sizes decide too.
        gaps = between(leaves.gaps * np.outer(sizes, sizes))
        gaps = np.maximum(gaps - (gaps.diagonal() + gaps.diagonal()[:, None]) / 2, 0)
        pulls = between(links) * np.outer(weights, weights)
        linkage = Linkage(ward=0.25, graph=0.75, least=strays + 1)
        upper = agglomerate(gaps, pulls, weights, linkage, volumes=weights)
        n_strays = int(np.count_nonzero(Branches(upper).sums(weights)[upper[:, 1]] < strays + 1))
        names = np.r_[clusters, len(sizes) + done + np.arange(len(upper))]
        merges = np.vstack([tree.merges[:done], names[upper]], dtype=np.int32)
        rivals = np.array([self.tree(shape).tree.merges for shape in shapes])
        return Hierarchy(leaves.of_row, merges, rivals), len(clusters) - n_strays

    def is_clean(self, hierarchy: Hierarchy, count: int) -> bool:
        return self.leaves.modularity(_of_leaves(hierarchy.merges, count))[1] < _CLEAN

    def checked(
        self, agreed: Hierarchy, count: int, shapes: Sequence[Shape], most: int, space: Space
    ) -> tuple[Hierarchy, int]:
        """The same, or one of the trees with a count, if a cut across it is more likely."""
        trees, rated = [self.tree(s).tree for s in shapes], _of_leaves(agreed.merges, count)
        if self.is_clean(agreed, count) or not (
            best := best_cut(rated, trees, most, self.leaves, space)
        ):
            return agreed, count
        return replace(agreed, merges=best[0].merges), best[1]

    def for_count(
        self, agreed: Hierarchy, shapes: Sequence[Shape], count: int, least: int
    ) -> Hierarchy:
        """The best of `agreed` and of single trees at a `count` that the ratings do not favour.

        Only the first can follow thin shapes, and only it keeps rare groups for their own sake.
        """
        leaves = self.leaves

        def merit(merges: np.ndarray) -> float:
            labels = _of_leaves(merges, count)
            if merges is not agreed.merges and np.bincount(labels, leaves.sizes).min() < least:
                return -np.inf
            return leaves.modularity(labels)[0] + leaves.explained(labels)

        if leaves.is_thin or self.is_clean(agreed, count):
            return agreed
        trees = [
            leaves.grow(graph_weight, balance * factor, 0).merges
            for graph_weight, balance, _ in shapes
            for factor in (0.7, 1, 1.4)
        ]
        return replace(agreed, merges=max([agreed.merges, *trees], key=merit))


def _of_leaves(merges: np.ndarray, count: int) -> np.ndarray:
    return Hierarchy(np.arange(len(merges) + 1), merges).cut(count)


def _clusters(
    gaps: np.ndarray, links: np.ndarray, sizes: np.ndarray, strays: int, min_size: int
) -> tuple[Branches, int]:
    """Average linkage by affinity, and how many of its merges lie within clusters."""
    stray = _STRAY * float(links.sum() / sizes.sum())
    linkage = Linkage(graph=1, stray=stray, least=min_size)
    tree = Branches(agglomerate(gaps, links, sizes, linkage, volumes=sizes))
    np.fill_diagonal(links, 0)
    joined = np.bincount(tree.meetings().ravel(), links.ravel(), len(tree.merges)) / 2
    larger, smaller = tree.sums(sizes)[tree.merges.T]
    is_within = joined / larger / smaller * linkage.favour(smaller) > _MAJORITY
    done = np.r_[0, np.cumsum(2 * (is_within | (smaller < min_size)) - 1)].argmax()
    # At least two clusters, if the leaves allow.
    return tree, int(min(done, np.flatnonzero(smaller > strays).max(initial=-1) % len(smaller)))
