"""What the search sees: every row, or some whose labels then spread to the rest."""

from __future__ import annotations

import dataclasses

import numpy as np

from clust.algorithms.repeats import repeated_rows
from clust.algorithms.separate_groups import NEAREST_FEW, Bursts, set_apart
from clust.api.components import Assigner
from clust.api.context import Context
from clust.api.features import Features
from clust.api.truth import Truth
from clust.engine.plan import Plan
from clust.engine.stages import Outcome, generalise, settled, through_stages
from clust.partitions import compact, nearest_row
from clust.vectors.distinct import DistinctRows
from clust.vectors.space import Space

#: Up to this many rows are searched whole.
WHOLE = 30_000
_ROWS_PER_CLUSTER = 60
#: With fewer rows than the first, even a well separated group may find neighbours outside.
_ROWS_OF_RARE_GROUP, _FEWEST_OF_RARE_GROUP = 150, 30


def _may_sample(plan: Plan) -> bool:
    if plan.config.sample:
        return plan.config.sample != "all"
    return all(step.component.takes_sample for step in plan.searched)


def sample_size(plan: Plan, n_rows: int, expected_clusters: int = 1) -> int:
    """How many rows the search sees, apart from those added for rare groups."""
    asked, (least, most) = plan.config.sample, plan.config.k or (1, 1)
    if isinstance(asked, int):
        return min(max(asked, 2 * least), n_rows)
    if n_rows <= WHOLE or not _may_sample(plan):
        return n_rows
    usual = round(20_000 * max(n_rows / 100_000, 1) ** 0.3)
    return min(max(usual, _ROWS_PER_CLUSTER * max(most, expected_clusters)), n_rows)


class Scope:
    """All the distinct rows."""

    def __init__(self, encoded: Features, context: Context, truth: Truth | None) -> None:
        self.encoded, self.context, self.truth = encoded, context, truth
        self.whole = self
        #: For the user: what was left out.
        self.notes: list[str] = []

    @property
    def is_mostly_copies(self) -> bool:
        """Whether a few rows fill the input. Their copies then decide, which a part would blur."""
        return bool(repeated_rows(self.context).any())

    def without_copies(self, bursts: Bursts) -> Scope:
        """One row of each burst."""
        part = _Part(self, bursts.rows, bursts.owner)
        part.notes.append(
            f"{bursts.count:,} small, tight groups, such as near copies, each counted as one item "
            f"in the search. To have them as clusters, give -k 2:{bursts.count * 11 // 10}."
        )
        return part

    def sample(self, size: int, assigner: Assigner) -> Scope:
        """Some rows at random, and enough of each rare group."""
        space = self.encoded.space
        if size >= len(space) or self.is_mostly_copies:
            return self
        rows = _draw(space, size, self.context.rng())
        part = _Sample(self, rows, _owners(space, rows), assigner)
        part.notes.append(
            f"The search saw a sample of {len(rows):,} of the {len(space):,} distinct items."
        )
        return part

    def is_too_small(self, plan: Plan, n_clusters: int) -> bool:
        """Whether it has too few rows for each of so many clusters, and could have more."""
        return False

    def within(self, of_all: np.ndarray) -> np.ndarray:
        """The entries for the rows that the search sees."""
        return of_all

    def extend(self, outcome: Outcome) -> Outcome:
        """The winner, for all rows."""
        return outcome


class _Part(Scope):
    """Some rows of `parent`. Each stands for those whose `owner` it is."""

    def __init__(self, parent: Scope, rows: np.ndarray, owner: np.ndarray) -> None:
        self._parent, self._rows, self._owner = parent, rows, owner
        source, context = parent.encoded, parent.context
        space = source.space.part(rows)
        encoded = Features(space.values, source.distance, source.head)
        encoded.space = space
        seen = dataclasses.replace(
            context,
            all_items=context.items and context.items.take(rows),
            rows=DistinctRows.each_alone(len(rows)),
            counts=np.bincount(owner, context.counts).astype(np.int64),
            reference_space=encoded.space,
        )
        super().__init__(encoded, seen, parent.truth and parent.truth.of_rows(rows))
        self.whole, self.notes = parent.whole, list(parent.notes)

    def within(self, of_all: np.ndarray) -> np.ndarray:
        return self._parent.within(of_all)[self._rows]

    def extend(self, outcome: Outcome) -> Outcome:
        """Stages that can do so label the rest as they would new items."""
        if outcome.assigner and generalise(outcome.refiners, outcome.assigner):
            encoded, context = self.whole.encoded, self.whole.context
            found = through_stages(outcome.refiners, outcome.assigner, encoded, context)
            labels, confidence = settled(found.labels, context), found.confidence
            return dataclasses.replace(
                outcome, labels=labels, confidence=confidence, refined=None, hierarchy=None
            )
        owned = compact(outcome.labels)[self._owner]
        labels, hierarchy = self._mended(owned), outcome.hierarchy
        if hierarchy:
            neighbors = self._parent.encoded.space.neighbors()[0]
            hierarchy = hierarchy.take(self._owner).following(owned, labels, neighbors)
        spread = dataclasses.replace(
            outcome, labels=labels, confidence=None, refined=None, hierarchy=hierarchy
        )
        return self._parent.extend(spread)

    def _mended(self, labels: np.ndarray) -> np.ndarray:
        return labels


class _Sample(_Part):
    def __init__(self, parent: Scope, rows: np.ndarray, owner: np.ndarray, assigner: Assigner):
        super().__init__(parent, rows, owner)
        self._assigner = assigner

    def is_too_small(self, plan: Plan, n_clusters: int) -> bool:
        return sample_size(plan, len(self._owner), n_clusters) > len(self._rows)

    def _mended(self, labels: np.ndarray) -> np.ndarray:
        return self._assigner.mend(labels, self._parent.context) if labels.any() else labels


def _draw(space: Space, size: int, rng: np.random.Generator) -> np.ndarray:
    """The sampled rows, in order."""
    shuffled = rng.permutation(len(space))
    group, sizes = (of_row[shuffled] for of_row in set_apart(space))
    is_rare = (sizes > NEAREST_FEW) & (sizes <= _ROWS_OF_RARE_GROUP * len(space) // size)
    members = np.flatnonzero(is_rare)[np.argsort(group[is_rare], kind="stable")]
    places = np.arange(len(members)) - np.searchsorted(group[members], group[members])
    # Each group is topped up to the same count, by at most half a sample in all.
    added = np.bincount(places[members >= size], minlength=_ROWS_OF_RARE_GROUP).cumsum()
    each = int(np.count_nonzero(added[:_ROWS_OF_RARE_GROUP] <= size // 2))
    if each < _FEWEST_OF_RARE_GROUP:
        each = 0  # So many are not rare groups but the grain of the data.
    return np.union1d(shuffled[:size], shuffled[members[places < each]])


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
