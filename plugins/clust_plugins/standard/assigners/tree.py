"""The `tree` assigner."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from clust import (
    Assigner,
    Assignment,
    Choice,
    Context,
    Features,
    Hierarchy,
    InputError,
    Space,
    option,
)
from clust.algorithms.leaves import MOST_LEAVES, leaf_count, usual_most
from clust.algorithms.polish import polished
from clust.algorithms.repeats import repeated_rows
from clust.algorithms.separate_groups import lone_crowds
from clust.algorithms.working_space import denoised, working_space
from clust.partitions import absorb
from clust_plugins.standard.grouping.consensus import Forest


class TreeCut(Assigner):
    """Merges small groups into trees, and cuts each branch where it looks most like one group.

    The small groups and their gaps come from the input, and the edges from the reference graph.
    The trees that a search tries are pooled into one hierarchy, and neighbours vote on the borders.
    """

    takes_sample = True
    merges_bursts = True

    graph_weight: float = option(
        0.25,
        "From 0, merging by Ward's cost alone, to 1, by the edges between clusters alone",
        low=0,
        high=1,
        search=Choice(0.1, 0.4, 1.0),
    )
    spanning: float = option(
        0.0,
        "From 0 to 1: in few dimensions, how far the shortest edge decides instead",
        low=0,
        high=1,
        search=Choice(0.0, 0.45, 0.9),
    )
    balance: float = option(0.9, "The higher, the more even the clusters' sizes", low=0, high=4)
    strays: int = option(4, "Without --min-size, a branch of up to this many is no cluster", low=0)
    settle: int = option(3, "Further votes, joined by a linear discriminant", low=0, high=100)

    def check(self, context: Context) -> None:
        if context.asked_clusters and context.asked_clusters[0] > MOST_LEAVES:
            raise InputError(
                f"tree makes at most {MOST_LEAVES:,} clusters. For more, run the pipeline with "
                "--assigner kmeans."
            )

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        """Its tables of leaves against leaves."""
        return 64 * leaf_count(n_rows, n_clusters) ** 2

    def quick(self) -> Self:
        return self.replace(settle=0)

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        if n_clusters := context.requested_clusters:
            return self._cut([self], features, context, n_clusters, n_clusters)
        forest = _forest(features, context, (context.asked_clusters or (1, 1))[1])
        return Assignment(forest.tree(self._shape).labels()[forest.leaves.of_row])

    def pool(self, candidates: Sequence[Self], features: Features, context: Context) -> Assignment:
        assert context.asked_clusters
        return self._cut(candidates, features, context, *context.asked_clusters)

    def mend(self, labels: np.ndarray, context: Context) -> np.ndarray:
        """The nearest sampled row may lie across a border, so the neighbours vote."""
        space, least = working_space(context.reference), (context.min_size or 1, context.counts)
        return polished(polished(labels, space, 0, *least), space, 2, *least)

    @property
    def _shape(self) -> tuple[float, float, float]:
        return self.graph_weight, self.balance, self.spanning

    def _cut(
        self, trees: Sequence[Self], features: Features, context: Context, least: int, most: int
    ) -> Assignment:
        reference = working_space(context.reference)
        if (repeated := repeated_rows(context)).sum() == least == most:
            return Assignment(absorb(np.cumsum(repeated) - 1, repeated, reference.vectors))
        forest = _forest(features, context, most)
        shapes = forest.distinct([tree._shape for tree in trees])
        strays = 0 if context.min_size else min(self.strays, max(1, len(features) // 12 - 1))
        smallest = context.min_size or strays + 1

        def agree() -> tuple[Hierarchy, int]:
            return forest.agreed(shapes, strays, context.min_size or 0, context.counts)

        hierarchy, found = forest.shared((*shapes, strays, context.min_size), agree)
        count = min(max(found, least), most, hierarchy.finest)
        if count != found and len(shapes) > 1:
            hierarchy = forest.for_count(hierarchy, shapes, count, smallest)
        elif least <= 2 <= count < most and reference.distance == "cosine":
            top = min(most, usual_most(len(features)))
            tree, count = forest.checked(hierarchy, count, shapes, top, reference)
            if tree is not hierarchy:
                hierarchy, count = _without_strays(tree, count, smallest, reference)
        cut = hierarchy.cut(count)
        # Where the noise is white, the discriminant's model holds.
        trust = 1 if denoised(context.reference) else 0.25
        labels = polished(cut, reference, self.settle, smallest, context.counts, trust)
        return Assignment(
            labels, hierarchy=hierarchy.following(cut, labels, reference.neighbors()[0])
        )


def _without_strays(
    hierarchy: Hierarchy, count: int, smallest: int, space: Space
) -> tuple[Hierarchy, int]:
    cut = hierarchy.cut(count)
    if (is_kept := np.bincount(cut) >= smallest).sum() < 2:
        return hierarchy, count
    labels = absorb(cut, is_kept[cut], space.vectors)
    return hierarchy.following(cut, labels, space.neighbors()[0]), int(is_kept.sum())


def _forest(features: Features, context: Context, most_clusters: int) -> Forest:
    reference, count = working_space(context.reference), leaf_count(len(features), most_clusters)
    alone = () if context.counts is None else lone_crowds(reference, context.counts)
    encoded = context.reference.values
    if features.values.shape == encoded.shape and np.may_share_memory(features.values, encoded):
        return Forest.of(reference, count, alone)

    def plant() -> Forest:
        is_ready = features.distance == "euclidean" and features.values.shape[1] <= 256
        vectors = features.values if is_ready else features.space.vectors
        return Forest((vectors - vectors.mean(axis=0)).astype(np.float32), reference, count, alone)

    return features.shared(("forest", count), plant)
