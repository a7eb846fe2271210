"""Judged trees, and the one hierarchy that several of them agree on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clust import Branches, Hierarchy, Sharing, Space
from clust.kernels import Linkage, agglomerate
from clust_plugins.standard.grouping import networks
from clust_plugins.standard.grouping.leaf_sums import LeafSums
from clust_plugins.standard.grouping.merge_measures import MergeMeasures

#: The share of an affinity that comes from how low two leaves meet. It orders what is sure.
_BY_DEPTH = 0.1
#: A branch under this share of the typical cluster needs less affinity to join another.
_STRAY = 0.15
#: Two branches with more affinity than this are one cluster.
_MAJORITY = 0.45

#: A tree's graph weight, balance and spanning.
Shape = tuple[float, float, float]


def measures_of(evidence: MergeMeasures) -> np.ndarray:
    return np.ascontiguousarray(np.vstack(evidence.by_kind()).T.clip(-12, 12))


@dataclass(frozen=True, eq=False)
class RatedTree:
    tree: Branches
    meetings: np.ndarray
    #: For each merge, the chance that it lies within a cluster.
    together: np.ndarray
    #: For each merge, from 0 for the whole input to 1 for two rows.
    depth: np.ndarray

    @classmethod
    def of(cls, leaves: LeafSums, merges: np.ndarray) -> RatedTree:
        tree = Branches(merges)
        evidence = MergeMeasures(leaves, tree)
        sizes = evidence.sizes
        kept = networks.shipped().keeps(tree, sizes, measures_of(evidence))
        # Whether there are groups at all is asked elsewhere.
        kept[-1] = 0
        depth = np.log(sizes[-1] / sizes[tree.n_leaves :]) / np.log(sizes[-1])
        return cls(tree, evidence.meetings, networks.togetherness(tree, kept), depth)

    def labels(self) -> np.ndarray:
        """For each leaf, with each branch cut at its own depth."""
        tree = self.tree
        is_whole = np.r_[np.ones(tree.n_leaves, bool), self.together > 0.5]
        tops = np.flatnonzero(is_whole & ~is_whole[tree.n_leaves + tree.ended_by])
        return tree.labels(tops[np.argsort(tree.start[tops])])

    def affinity(self) -> np.ndarray:
        blend = self.together * (1 - _BY_DEPTH * (1 - self.depth)) + 1e-3
        return blend.astype(np.float32).take(self.meetings)


class Forest(Sharing):
    """The trees over one set of leaves, each grown and judged once."""

    def __init__(self, vectors: np.ndarray, reference: Space, n_leaves: int) -> None:
        super().__init__()
        self.leaves = LeafSums(vectors, reference, n_leaves)

    @classmethod
    def of(cls, reference: Space, n_leaves: int) -> Forest:
        return reference.shared(
            ("forest", n_leaves), lambda: cls(reference.vectors, reference, n_leaves)
        )

    def tree(self, shape: Shape) -> RatedTree:
        return self.shared(shape, lambda: RatedTree.of(self.leaves, self.leaves.grow(*shape)))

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

        A cluster of up to `strays` items joins another, unless they are several and no edge leaves
        them. No branch is under `min_size`. Only for these two do a row's `counts` matter.
        """
        leaves = self.leaves
        items = np.bincount(leaves.of_row, counts)
        is_group = (items > strays) | ((leaves.sizes >= 3) & (leaves.totals[:, 3] == 0))
        sizes = items if min_size else np.maximum(leaves.sizes, is_group * (strays + 1))
        links = self.affinity(shapes) * np.outer(sizes, sizes).astype(np.float32)
        tree, done = _clusters(leaves.gaps, links, sizes, strays, min_size)

        # Above the clusters, affinities are all but 0, so their gaps and sizes decide too.
        clusters = tree.standing(done)

        def between(of_leaves: np.ndarray) -> np.ndarray:
            rows = np.add.reduceat(of_leaves[tree.order], tree.start[clusters], dtype=float)
            return np.add.reduceat(rows[:, tree.order], tree.start[clusters], axis=1)

        totals = tree.sums(sizes)[clusters]
        gaps = between(leaves.gaps * np.outer(sizes, sizes)) / np.outer(totals, totals)
        gaps = np.maximum(gaps - (gaps.diagonal() + gaps.diagonal()[:, None]) / 2, 0)
        linkage = Linkage(ward=0.25, graph=0.75, least=strays + 1)
        upper = agglomerate(gaps, between(links), totals, linkage, volumes=totals)
        n_strays = int(np.count_nonzero(Branches(upper).sums(totals)[upper[:, 1]] <= strays))
        names = np.r_[clusters, len(sizes) + done + np.arange(len(upper))]
        merges = np.vstack([tree.merges[:done], names[upper]], dtype=np.int32)
        rivals = np.array([self.tree(shape).tree.merges for shape in shapes])
        return Hierarchy(leaves.of_row, merges, rivals), len(clusters) - n_strays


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
