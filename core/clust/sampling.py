"""What the search sees: every row, or a sample whose labels then spread to the rest."""

from __future__ import annotations

import dataclasses

import numpy as np

from clust.context import Context
from clust.distinct import repeated_rows
from clust.features import Features
from clust.partitions import compact, nearest_row, neighbor_graph
from clust.plan import Plan
from clust.space import Space
from clust.stages import Outcome, generalise, settled, through_stages
from clust.truth import Truth

#: Up to this many rows are searched whole.
WHOLE = 30_000
_ROWS_PER_CLUSTER = 60
#: With fewer rows than the first, even a well separated group may find neighbours outside.
_ROWS_OF_RARE_GROUP, _FEWEST_OF_RARE_GROUP = 150, 30
#: A group is set apart if its rows' nearest few stay within it, and little else leaves.
_NEAREST_FEW, _MOST_LEAK = 7, 0.05
#: Votes among the neighbours, and after those with a linear discriminant.
_VOTES, _SETTLES = 2, 2


def sample_size(plan: Plan, n_rows: int, expected_clusters: int = 1) -> int:
    """How many rows the search sees, apart from those added for rare groups."""
    asked, (least, most) = plan.config.sample, plan.config.k or (1, 1)
    if isinstance(asked, int):
        return min(max(asked, 2 * least), n_rows)
    if asked or n_rows <= WHOLE or not all(step.component.takes_sample for step in plan.searched):
        return n_rows
    usual = round(20_000 * max(n_rows / 100_000, 1) ** 0.3)
    return min(max(usual, _ROWS_PER_CLUSTER * max(most, expected_clusters)), n_rows)


class Scope:
    """All the distinct rows."""

    def __init__(self, encoded: Features, context: Context, truth: Truth | None) -> None:
        self.encoded, self.context, self.truth = encoded, context, truth

    @staticmethod
    def of(encoded: Features, context: Context, truth: Truth | None, size: int) -> Scope:
        assert context.counts is not None
        # Where a few rows fill the input, their copies decide, and a sample would blur those.
        if size == len(encoded) or repeated_rows(context.counts, encoded.values.shape[1]).sum() > 1:
            return Scope(encoded, context, truth)
        return Sample(encoded, context, truth, size)

    def within(self, labels: np.ndarray) -> np.ndarray:
        """A partition of all rows, as the search sees it."""
        return labels

    def spread(self, labels: np.ndarray) -> np.ndarray:
        """A partition that the search made, for all rows."""
        return labels

    def extend(self, outcome: Outcome) -> Outcome:
        """The same for the winner, which can label the rest as it would new items."""
        return outcome


class Sample(Scope):
    """Some rows at random, and enough of each rare group. Each stands for those around it."""

    def __init__(self, whole: Features, context: Context, truth: Truth | None, size: int) -> None:
        self._whole, self._whole_context = whole, context
        space = whole.space
        self._rows = rows = _draw(space.neighbors()[0], size, context.rng())
        self._owner = _owners(space, rows)
        encoded = Features(whole.values[rows], whole.distance, whole.head)
        encoded.space = Space(encoded.values, space.projection)
        items = context.items and context.items.take(rows)
        seen = dataclasses.replace(
            context,
            items=items,
            all_items=items,
            row_of_item=np.arange(len(rows)),
            counts=np.bincount(self._owner, context.counts).astype(np.int64),
            reference_space=encoded.space,
        )
        super().__init__(encoded, seen, truth and truth.of_rows(rows))

    def within(self, labels: np.ndarray) -> np.ndarray:
        return compact(labels[self._rows])

    def spread(self, labels: np.ndarray) -> np.ndarray:
        from clust.algorithms.graph import one_way_graph
        from clust.algorithms.polish import settle, vote_once

        context, labels = self._whole_context, compact(labels)[self._owner]
        if not labels.any():
            return labels
        space = context.reference
        graph = space.shared("one-way graph", lambda: one_way_graph(*space.neighbors()))
        least = context.min_size or 1, context.counts
        for _ in range(_VOTES):
            labels = vote_once(labels, graph, *least)
        for _ in range(_SETTLES):
            labels = settle(labels, graph, space, *least)
        return labels

    def extend(self, outcome: Outcome) -> Outcome:
        if outcome.assigner and generalise(outcome.refiners, outcome.assigner):
            context = self._whole_context
            found = through_stages(outcome.refiners, outcome.assigner, self._whole, context)
            labels, confidence = settled(found.labels, context), found.confidence
        else:
            labels, confidence = self.spread(outcome.labels), None
        return dataclasses.replace(outcome, labels=labels, confidence=confidence, refined=None)


def _draw(neighbors: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The sampled rows, in order."""
    shuffled = rng.permutation(len(neighbors))
    group = _small_groups(neighbors, _ROWS_OF_RARE_GROUP * len(neighbors) // size)[shuffled]
    members = np.flatnonzero(group >= 0)
    members = members[np.argsort(group[members], kind="stable")]
    places = np.arange(len(members)) - np.searchsorted(group[members], group[members])
    # Each group is topped up to the same count, by at most half a sample in all.
    added = np.bincount(places[members >= size], minlength=_ROWS_OF_RARE_GROUP).cumsum()
    each = int(np.count_nonzero(added[:_ROWS_OF_RARE_GROUP] <= size // 2))
    if each < _FEWEST_OF_RARE_GROUP:
        each = 0  # So many are not rare groups but the grain of the data, such as bursts of photos.
    return np.union1d(shuffled[:size], shuffled[members[places < each]])


def _small_groups(neighbors: np.ndarray, most: int) -> np.ndarray:
    """For each row, a number for its group if that is set apart and has at most `most`; else -1.

    Strong components ignore the edges that stray rows send into a group.
    """
    from scipy.sparse.csgraph import connected_components

    graph = neighbor_graph(neighbors[:, :_NEAREST_FEW])
    group = connected_components(graph, connection="strong")[1]
    sizes = np.bincount(group)
    rows = np.flatnonzero(((sizes > _NEAREST_FEW) & (sizes <= most))[group])
    own = group[rows]
    looks = np.arange(neighbors.shape[1]) < sizes[own, None] - 1
    # A row on a group's fringe is nobody's neighbour, and so a component of its own.
    around = group[neighbors[rows]]
    leaves = (around != own[:, None]) & (sizes[around] > _NEAREST_FEW) & looks
    leaked, looked = (np.bincount(own, each.sum(axis=1), len(sizes)) for each in (leaves, looks))
    return np.where((leaked < _MOST_LEAK * looked)[group], group, -1)


def _owners(space: Space, rows: np.ndarray) -> np.ndarray:
    """For each row, the place in `rows` of the one that the fewest edges lead to."""
    neighbors = space.neighbors()[0]
    owner = np.full(len(space), -1, np.int32)
    owner[rows] = np.arange(len(rows))
    while len(waiting := np.flatnonzero(owner < 0)):
        around = owner[neighbors[waiting]]
        nearest = around[np.arange(len(waiting)), (around >= 0).argmax(axis=1)]
        if np.count_nonzero(nearest >= 0) <= len(waiting) // 20:
            # What is left lies in pockets of the graph, or along thin trails.
            nearest = nearest_row(space.vectors[rows], space.vectors[waiting])
        owner[waiting] = nearest
    return owner
