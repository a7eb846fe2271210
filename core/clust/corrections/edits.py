"""What the user can ask for. Each edit works out its effects on the present clusters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from clust.algorithms.teaching import followers
from clust.corrections.clusters import Clusters, checked_name, name_key, tidy_name
from clust.corrections.log import Effect, Step
from clust.engine.model import Model
from clust.errors import InputError
from clust.escaping import counted
from clust.partitions import absorb

#: An id, or a name.
Cluster = int | str
#: Of an id that the user makes up.
_HIGHEST_ID = 99_999
#: Moved items that make up less of a cluster do not decide how it splits.
_FEW = 0.2
Outcome = tuple[str, list[Effect]]


class Edit(Protocol):
    def outcome(self, clusters: Clusters, model: Model) -> Outcome:
        """What it does, in words and as effects. Raises `InputError` if it cannot be done."""


def as_step(edits: Sequence[Edit], clusters: Clusters, model: Model) -> Step:
    """The edits in turn, each seeing the result of those before it."""
    summaries, effects = [], []
    for edit in edits:
        summary, own = edit.outcome(clusters, model)
        summaries.append(summary)
        effects += own
        clusters = clusters.after(own)
    return Step("; ".join(filter(None, summaries)), tuple(effects))


@dataclass(frozen=True)
class Merge:
    """Into the first."""

    clusters: Sequence[Cluster]

    def outcome(self, clusters: Clusters, model: Model) -> Outcome:
        ids = list(dict.fromkeys(map(clusters.find, self.clusters)))
        if len(ids) < 2:
            raise InputError("A merge needs two different clusters, or more.")
        others = ", ".join(_told(clusters, other) for other in ids[1:])
        summary = f"Merged {others} into {_told(clusters, ids[0])}"
        return summary, [Effect("merge", ids[0], np.array(ids[1:]))]


@dataclass(frozen=True)
class Split:
    """Along its branch. The part with most examples, else the larger, keeps them and the id."""

    cluster: Cluster

    def outcome(self, clusters: Clusters, model: Model) -> Outcome:
        items = clusters.members(cluster := clusters.find(self.cluster))
        rows, row_of_item = np.unique(model.rows.of_item[items], return_inverse=True)
        if len(rows) < 2:
            raise InputError(f"{_told(clusters, cluster)} cannot be split: its items are the same.")
        is_guest = np.bincount(row_of_item, ~clusters.relocated[items]) == 0
        side, pinned = _sides(model, rows, is_guest)[row_of_item], clusters.pinned[items]
        kept = max((False, True), key=lambda s: (pinned[side == s].sum(), np.sum(side == s)))
        if not len(leaving := items[(side != kept) & ~pinned]):
            raise InputError(f"{_told(clusters, cluster)} cannot be split: examples hold it whole.")
        summary = (
            f"Split {_told(clusters, cluster)}: {len(leaving):,} of {len(items):,} items went to "
            f"cluster {clusters.next_id}"
        )
        return summary, [Effect("carry", clusters.next_id, leaving)]


@dataclass(frozen=True, eq=False)
class Move:
    #: Positions in the run.
    items: Sequence[int] | np.ndarray
    #: A name that no cluster has, or None, makes a new cluster.
    to: Cluster | None
    #: Whether items like these follow them.
    teach: bool = False

    def outcome(self, clusters: Clusters, model: Model) -> Outcome:
        items = _positions(self.items, clusters)
        target, naming = _destination(self.to, clusters, clusters.next_id)
        effects = [Effect("place", target, items), *naming]
        summary = f"Moved {counted(len(items), 'item')} to {_told(clusters.after(effects), target)}"
        if not self.teach:
            return summary, effects
        followers = _followers(items, target, clusters, model)
        effects += [Effect("teach", target, followers)] if len(followers) else []
        return f"{summary}, and {len(followers):,} followed", effects


@dataclass(frozen=True, eq=False)
class Sort:
    """Items to many clusters at once, as a file or a folder says."""

    #: For each destination, positions in the run. An id that no cluster has makes one.
    destinations: Mapping[Cluster, np.ndarray]
    source: str
    #: New names for clusters, by id, which take effect first.
    names: Mapping[int, str]
    teach: bool = False
    #: Whether an item that is already there counts as placed there by the user, and a name that
    #: was suggested as given by them.
    confirms: bool = False

    def outcome(self, clusters: Clusters, model: Model) -> Outcome:
        before, known = clusters, clusters.given if self.confirms else clusters.names
        effects = [
            Effect("rename", cluster, name=checked_name(name))
            for cluster, name in {**self._whole_clusters(clusters), **self.names}.items()
            if tidy_name(name) != known.get(cluster, "")
        ]
        renamed = len(effects)
        clusters = clusters.after(effects)
        _refuse_namesakes(clusters)
        ids = [to for to in map(clusters.meant, self.destinations) if not isinstance(to, str)]
        if wrong := [to for to in ids if not 0 <= to <= max(_HIGHEST_ID, clusters.next_id)]:
            raise InputError(f"A cluster's id lies from 0 to {_HIGHEST_ID:,}, unlike {wrong[0]}.")
        free, moves, made = max([clusters.next_id - 1, *ids]) + 1, [], dict[str, int]()
        for to, items in self.destinations.items():
            target = made.get(name_key(to)) if isinstance(to, str) else int(clusters.meant(to))
            if target is None:
                target, naming = _destination(to, clusters, free)
                made[name_key(str(to))], free = target, free + bool(naming)
                effects += naming
            is_there = (clusters.of_item[items] == target) & (
                clusters.placed[items] | (not self.confirms)
            )
            if len(leaving := items[~is_there]):
                moves.append(Effect("place", target, leaving))
        effects += moves
        count = counted(sum(len(move.members) for move in moves), "item")
        summary = f"Took {self.source}: {count} moved, {counted(renamed, 'cluster')} renamed"
        if self.teach:
            settled, taught = before.after(effects), np.zeros(len(before.of_item), bool)
            for move in moves:
                found = _followers(move.members, move.cluster, before, model)
                found = found[~(settled.placed | taught)[found]]
                taught[found] = True
                effects += [Effect("teach", move.cluster, found)] if len(found) else []
            summary += f", {taught.sum():,} followed"
        return summary, effects

    def _whole_clusters(self, clusters: Clusters) -> dict[int, str]:
        """A new name that goes to every item of a cluster is that cluster's name."""
        names, sizes = {}, np.bincount(clusters.of_item)
        for to, items in self.destinations.items():
            if isinstance(to, str) and clusters.named(to) is None:
                counts = np.bincount(clusters.of_item[items], minlength=len(sizes))
                if (whole := counts * (counts == sizes)).any():
                    names[int(whole.argmax())] = to
        return names


@dataclass(frozen=True)
class Rename:
    """An empty name takes the user's name away."""

    cluster: Cluster
    name: str

    def outcome(self, clusters: Clusters, model: Model) -> Outcome:
        cluster, name = clusters.find(self.cluster), checked_name(self.name)
        effects = [Effect("rename", cluster, name=name)]
        _refuse_namesakes(clusters.after(effects))
        done = (
            f"Named cluster {cluster} {name}" if name else f"Took the name from cluster {cluster}"
        )
        return done, effects


@dataclass(frozen=True)
class Suggest:
    """Names that hold wherever the user has given none."""

    names: Mapping[int, str]

    def outcome(self, clusters: Clusters, model: Model) -> Outcome:
        effects = [
            Effect("suggest", clusters.find(cluster), name=tidy_name(name))
            for cluster, name in self.names.items()
        ]
        return f"Suggested names for {counted(len(effects), 'cluster')}", effects


def _sides(model: Model, rows: np.ndarray, is_guest: np.ndarray) -> np.ndarray:
    """A few rows that were moved in hang on other branches. They go with their nearest instead."""
    side, counts = np.zeros(len(rows), np.int64), np.ones(len(rows), bool)
    while True:
        side[counts] = model.split(rows[counts])
        lesser = counts & (side == (2 * side[counts].sum() < counts.sum()))
        if not (0 < lesser.sum() < _FEW * counts.sum() and is_guest[lesser].all()):
            return absorb(side, counts, model.reference.vectors[rows]) > 0
        counts &= ~lesser


def _followers(items: np.ndarray, target: int, clusters: Clusters, model: Model) -> np.ndarray:
    """Of the clusters that `items` leave, the others that are of their kind."""
    is_free, found = ~clusters.placed, [np.empty(0, np.int64)]
    is_free[items] = False
    for source in np.setdiff1d(clusters.of_item[items], target).tolist():
        if len(free := np.flatnonzero((clusters.of_item == source) & is_free)):
            rows, row_of_item = np.unique(model.rows.of_item[free], return_inverse=True)
            moved = np.unique(model.rows.of_item[items])
            found.append(free[followers(model.reference.vectors, moved, rows)[row_of_item]])
    return np.sort(np.concatenate(found))


def _destination(to: Cluster | None, clusters: Clusters, free: int) -> tuple[int, list[Effect]]:
    """Its id, and the effect that names it if it is new."""
    if to is None:
        return free, []
    if not isinstance(to, str) or clusters.named(to) is not None:
        return clusters.find(to), []
    if not (name := checked_name(to)):
        raise InputError("Items cannot be moved to an empty name. Give a cluster's id or a name.")
    return free, [Effect("rename", free, name=name)]


def _positions(items: Sequence[int] | np.ndarray, clusters: Clusters) -> np.ndarray:
    positions, count = np.unique(np.asarray(items)), len(clusters.of_item)
    if not len(positions):
        raise InputError("There are no items to move.")
    if positions.dtype.kind not in "iu" or positions[0] < 0 or positions[-1] >= count:
        raise InputError(f"Items are given by their positions, from 0 to {count - 1}.")
    return positions.astype(np.int64)


def _refuse_namesakes(clusters: Clusters) -> None:
    seen: dict[str, int] = {}
    for cluster, name in clusters.given.items():
        if (other := seen.setdefault(name_key(name), cluster)) != cluster:
            raise InputError(
                f"Clusters {other} and {cluster} would both be named {name!r}. Choose another "
                "name, or merge them."
            )


def _told(clusters: Clusters, cluster: int) -> str:
    name = clusters.names.get(cluster)
    return f"cluster {cluster} ({name})" if name else f"cluster {cluster}"
