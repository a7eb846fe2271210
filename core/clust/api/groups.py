"""What a kind of input is given when its clusters are to be named."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from clust.vectors.distinct import DistinctRows

#: So many rows show where a group's centre lies.
_ENOUGH = 1000
#: The share of a group, nearest its centre, that counts as typical.
_CORE = 0.8


@dataclass(frozen=True, eq=False)
class Groups:
    """The run's clusters, in order, and after them those of its other levels."""

    #: For each group, the positions of its items, ascending.
    members: Sequence[np.ndarray]
    n_clusters: int
    #: For each group, the smallest larger one that holds most of it, or -1.
    parent: np.ndarray
    #: The fitted encoder, and its output for each of the distinct `rows`.
    encoder: Any
    values: np.ndarray
    rows: DistinctRows
    #: Whether the user asked for names, so that they may cost a download or more encoding.
    is_asked: bool = False
    #: The user's own names to choose from.
    words: Sequence[str] | None = None

    def __len__(self) -> int:
        return len(self.members)

    def children(self, group: int) -> list[int]:
        """With -1, the groups that have no parent."""
        return self._children.get(group, [])

    def siblings(self, group: int) -> list[int]:
        return [other for other in self.children(self.parent[group]) if other != group]

    def vectors(self, items: np.ndarray) -> np.ndarray:
        return self.values[self.rows.of_item[items]]

    def typical(self, group: int, count: int) -> np.ndarray:
        """At most `count` members, no two alike, from the centre outwards, short of the fringe."""
        # Distinct rows are in the order of a hash, so the first are a fair sample.
        rows, first = np.unique(self.rows.of_item[self.members[group]], return_index=True)
        values = self.values[rows[:_ENOUGH]].astype(np.float32)
        order = np.argsort(((values - values.mean(axis=0)) ** 2).sum(axis=1), kind="stable")
        order = order[: max(count, int(_CORE * len(order)))]
        count = min(count, len(order))
        return self.members[group][first[order[np.arange(count) * len(order) // count]]]

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for group, parent in enumerate(self.parent.tolist()):
            found.setdefault(parent, []).append(group)
        return found
