"""The `tree` assigner."""

import math
from typing import Self

import numpy as np

from clust import Assigner, Assignment, Choice, Context, Features, InputError, option
from clust.algorithms.blur import blurred
from clust.algorithms.repeats import repeated_rows
from clust.partitions import absorb

#: Leaves are compared all against all.
_MOST_LEAVES = 6000


class TreeCut(Assigner):
    """Merges micro-clusters into a tree, cuts it at K and lets neighbours vote on the borders.

    The micro-clusters and their distances come from the input, and the edges from the reference
    graph. Candidates share the micro-clusters and each tree, so another K costs very little.
    """

    takes_sample = True
    merges_bursts = True

    graph_weight: float = option(
        0.25,
        "From 0, merging by Ward's cost alone, to 1, by the edges between clusters alone",
        low=0,
        high=1,
        search=Choice(0.0, 0.1, 0.25, 0.5, 1.0),
    )
    balance: float = option(
        1.0,
        "The higher, the more even the clusters' sizes",
        low=0,
        high=4,
        search=Choice(0.6, 0.8, 1.0, 1.25),
    )

    strays: int = option(
        4,
        "Without --min-size, a branch of up to this many is no cluster",
        low=0,
        search=Choice(1, 4),
    )
    settle: int = option(4, "Further votes, joined by a linear discriminant", low=0, high=100)

    def check(self, context: Context) -> None:
        least = context.asked_clusters[0] if context.asked_clusters else 1
        _leaf_count(least, least)

    def quick(self) -> Self:
        return self.replace(settle=0)

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        # Every plan builds the default assigner, even one that only embeds, and Numba loads slowly.
        from clust.algorithms.graph import fuzzy_graph
        from clust.algorithms.polish import settle, vote_once
        from clust.algorithms.tree import Leaves, Tree

        n_clusters, reference = context.n_clusters, blurred(context.reference)
        if (repeated := repeated_rows(context)).sum() == n_clusters:
            return Assignment(absorb(np.cumsum(repeated) - 1, repeated, reference.vectors))
        graph = fuzzy_graph(reference)
        count = _leaf_count(len(features), n_clusters)
        leaves = features.shared(
            ("leaves", count),
            lambda: Leaves.fit(blurred(features.space).vectors, graph, count, context.rng()),
        )
        tree = features.shared(
            ("tree", count, self.graph_weight, self.balance),
            lambda: Tree.grow(leaves, self.graph_weight, self.balance),
        )
        # Copies count towards a size that the user asks for, and never towards our own.
        counts = context.counts if context.min_size else None
        min_size = context.min_size or min(self.strays + 1, max(2, len(features) // 12))
        # With a least size of 1 there is always a cut.
        while (labels := tree.cut(n_clusters, min_size, counts)) is None:
            min_size = min_size * 3 // 4
        labels = vote_once(labels, graph, min_size, counts)
        for _ in range(self.settle):
            labels = settle(labels, graph, reference, min_size, counts)
        return Assignment(labels)

    def mend(self, labels: np.ndarray, context: Context) -> np.ndarray:
        """The nearest sampled row may lie across a border, so the neighbours vote."""
        from clust.algorithms.graph import one_way_graph
        from clust.algorithms.polish import settle, vote_once

        space, least = blurred(context.reference), (context.min_size or 1, context.counts)
        graph = space.shared("one-way graph", lambda: one_way_graph(*space.neighbors()))
        labels = vote_once(vote_once(labels, graph, *least), graph, *least)
        return settle(settle(labels, graph, space, *least), graph, space, *least)


def _leaf_count(n_items: int, n_clusters: int) -> int:
    count = min(max(300, round(4 * math.sqrt(n_items))), 1200)
    while count < 1.1 * n_clusters:
        count *= 2
    count = min(count, n_items, _MOST_LEAVES)
    if n_clusters > count:
        raise InputError(
            f"tree makes at most {_MOST_LEAVES:,} clusters. For more, run the pipeline with "
            "--assigner kmeans."
        )
    return count
