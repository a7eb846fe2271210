"""The clusters as the user has them: the fit, with the log laid over it."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clust.corrections.batches import Batch
from clust.corrections.log import Effect
from clust.errors import InputError, unknown_name

LONGEST_NAME = 200


class Guided(NamedTuple):
    """A cluster that the user described by examples."""

    name: str
    cluster: int
    #: Positions of those that are items of the run.
    examples: np.ndarray
    #: Those, and the items that stood in for the examples that are not.
    teachers: np.ndarray


@dataclass(frozen=True, eq=False)
class Clusters:
    """An id stays with its cluster, so after an edit the ids have gaps and are not by size."""

    #: For each item, the id of its cluster: now, before any edit, and by the model alone. The last
    #: two differ where `update` proposed a cluster.
    of_item: np.ndarray
    start: np.ndarray
    fitted: np.ndarray
    #: For each item: whether the user put it there; whether it is an example that the user has
    #: not moved since; whether it left the model's cluster otherwise than by a merge or a split.
    placed: np.ndarray
    pinned: np.ndarray
    relocated: np.ndarray
    #: For each item, whether `update` found it of no known kind, and nothing has placed it since.
    unsure: np.ndarray
    #: By id, also of clusters that are gone: the user's names, and those that were suggested.
    all_given: Mapping[int, str]
    all_suggested: Mapping[int, str]
    #: The clusters that `update` made, unless the user has named them or merged others in.
    all_proposed: frozenset[int]
    #: No cluster has had this id, or a higher one.
    next_id: int

    @classmethod
    def at_first(
        cls,
        fitted: np.ndarray,
        suggested: Sequence[str],
        guided: Sequence[Guided],
        batches: Sequence[Batch],
    ) -> Clusters:
        """Before any edit."""
        of_item, (pinned, relocated, is_unsure) = fitted.copy(), np.zeros((3, len(fitted)), bool)
        for group in guided:
            of_item[group.examples], pinned[group.examples] = group.cluster, True
        for batch in batches:
            joined = batch.proposed >= 0
            is_unsure[batch.novel[~joined]] = relocated[batch.novel[joined]] = True
            of_item[batch.novel[joined]] = batch.proposed[joined]
        return cls(
            of_item=of_item,
            start=of_item,
            fitted=fitted,
            placed=pinned,
            pinned=pinned,
            relocated=relocated,
            unsure=is_unsure,
            all_given={group.cluster: group.name for group in guided},
            all_suggested=dict(
                [*enumerate(suggested), *(pair for b in batches for pair in b.names)]
            ),
            all_proposed=frozenset(of_item[relocated].tolist()) - {g.cluster for g in guided},
            next_id=int(of_item.max()) + 1,
        )

    def after(self, effects: Iterable[Effect]) -> Clusters:
        of_item, placed, pinned, relocated, unsure = (
            column.copy()
            for column in (self.of_item, self.placed, self.pinned, self.relocated, self.unsure)
        )
        given, suggested = dict(self.all_given), dict(self.all_suggested)
        proposed, next_id = set(self.all_proposed), self.next_id
        for effect in effects:
            cluster, members = effect.cluster, effect.members
            next_id = max(next_id, cluster + 1)
            if effect.action == "merge":
                of_item[np.isin(of_item, members)] = cluster
                names = [given.pop(other, "") for other in (cluster, *members.tolist())]
                given[cluster] = next(filter(None, names), "")
                proposed.discard(cluster)
            elif effect.action == "rename":
                given[cluster] = effect.name
                proposed.discard(cluster)
            elif effect.action == "suggest":
                suggested[cluster] = effect.name
            else:
                of_item[members], pinned[members] = cluster, False
                if effect.action != "carry":
                    placed[members] = effect.action == "place"
                    relocated[members], unsure[members] = True, False
        flags = placed, pinned, relocated, unsure
        return Clusters(
            of_item, self.start, self.fitted, *flags, given, suggested, frozenset(proposed), next_id
        )

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.of_item)

    @cached_property
    def ids(self) -> np.ndarray:
        return np.flatnonzero(self._counts)

    @property
    def sizes(self) -> np.ndarray:
        """In the order of `ids`."""
        return self._counts[self.ids]

    def __contains__(self, cluster: int) -> bool:
        return 0 <= cluster < len(self._counts) and bool(self._counts[cluster])

    @cached_property
    def given(self) -> dict[int, str]:
        """The names that the user gave."""
        return {key: name for key, name in self.all_given.items() if name and key in self}

    @cached_property
    def names(self) -> dict[int, str]:
        """The user's name, else the suggested one, for each cluster that has either."""
        suggested = {key: name for key, name in self.all_suggested.items() if name and key in self}
        return suggested | self.given

    @property
    def proposed(self) -> list[int]:
        return sorted(cluster for cluster in self.all_proposed if cluster in self)

    @cached_property
    def intact(self) -> list[int]:
        """The clusters whose members are just those that the model gave them."""
        differs = self.of_item != self.start
        fitted = self.ids[self.ids <= self.fitted.max()]
        return np.setdiff1d(fitted, [self.of_item[differs], self.start[differs]]).tolist()

    def title(self, cluster: int) -> str:
        return self.names.get(cluster) or f"cluster {cluster}"

    def members(self, cluster: int) -> np.ndarray:
        return np.flatnonzero(self.of_item == cluster)

    def named(self, name: str) -> int | None:
        """The cluster of this name, in any letter case. A name that the user gave comes first."""
        key = name_key(name)
        for names in (self.given, self.names):
            found = [cluster for cluster, own in names.items() if name_key(own) == key]
            if len(found) > 1:
                raise InputError(
                    f"Clusters {found[0]} and {found[1]} are both {name!r}. Give the id."
                )
            if found:
                return found[0]
        return None

    def meant(self, cluster: int | str) -> int | str:
        """A number that is no id stands for the cluster of that name, such as a year, if any."""
        if isinstance(cluster, int) and cluster not in self:
            return cluster if (found := self.named(str(cluster))) is None else found
        return cluster

    def find(self, cluster: int | str) -> int:
        """The id of an existing cluster, from its id or its name."""
        if isinstance(cluster := self.meant(cluster), str):
            if (found := self.named(cluster)) is not None:
                return found
            if not cluster.isdecimal():
                raise unknown_name("cluster", cluster, self.names.values() or map(str, self.ids))
        elif not isinstance(cluster, int | np.integer):
            raise InputError(f"A cluster is given by its id or its name, not by {cluster!r}.")
        if int(cluster) not in self:
            gone = " any more" * (0 <= int(cluster) < self.next_id)
            raise InputError(f"There is no cluster {cluster}{gone}. clusters.csv lists them.")
        return int(cluster)


def tidy_name(name: str) -> str:
    """On one line, without spare spaces, and with accents in one form."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def checked_name(name: str) -> str:
    if len(name := tidy_name(str(name))) > LONGEST_NAME:
        raise InputError(f"A name has at most {LONGEST_NAME} characters, not {len(name):,}.")
    return name


def name_key(name: str) -> str:
    """Equal for names that people take for the same."""
    return tidy_name(unicodedata.normalize("NFKC", name).casefold())
