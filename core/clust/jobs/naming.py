"""The step after the fit that gives every cluster a name. The kind of input supplies them."""

from __future__ import annotations

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from clust.api.context import Context
from clust.api.groups import Groups
from clust.api.items import Items
from clust.api.messages import Message
from clust.corrections.clusters import Clusters, tidy_name
from clust.corrections.edits import Outcome, Suggest
from clust.engine.config import Config
from clust.engine.model import Model
from clust.engine.views import main_view
from clust.errors import InputError
from clust.io.run import Run
from clust.io.source import find_input
from clust.jobs.editing import Editor
from clust.jobs.job import Job
from clust.nn.fallback import cpu_if_gpu_fails
from clust.partitions import members_of
from clust.threads import limit_threads

NO_NAME = "no clear name"
_MOST_WORDS, _LONGEST_WORD = 20_000, 200


def named(run: Run, context: Context, before: Run | None = None) -> Run:
    """`run` with names, and with what was said on the way. A failure costs only the names.

    A group that `before` has too keeps its name. For the others the items are needed; if those
    are gone, each is called after the earlier group that it is most like.
    """
    levels = {}
    if _has_namer(run) and (before is None or before.level_names):
        tree = _Tree(run)
        names = tree.known_from(before)
        try:
            if None in names[: tree.n_clusters]:
                fresh = _supplied(run, tree, context, is_asked=before is not None)
                names = [old or new for old, new in zip(names, fresh, strict=True)]
        except InputError as error:
            outcome = "are named after the earlier ones" if before else "could not be named"
            context.warn(f"The clusters {outcome}. {error}")
            names = tree.known_from(before, or_nearest=True)
        levels = tree.by_level(names)
    return dataclasses.replace(run, level_names=levels, messages=context.journal.messages)


def named_anew(
    job: Job, run: Run, overrides: Config, words: Iterable[str] | None, moved: str | None = None
) -> tuple[Run, list[Message]]:
    """At the user's request, perhaps from their own `words`. Names that they gave stay."""
    if not _has_namer(run):
        raise InputError(f"Clusters of {run.kind.described()} hold nothing to name them by.")
    if words is not None and not run.kind.takes_words:
        raise InputError(f"Clusters of {run.kind.described()} cannot be matched to words.")
    items = find_input(run, moved).items if run.items is None or moved else run.items
    run = dataclasses.replace(run, items=items, name_words=_listed(words))
    config = Config(options=overrides.options).over(run.model.plan.config)
    context, tree = job.context(config, overrides.device, items), _Tree(run)
    with limit_threads(overrides.threads):
        levels = tree.by_level(_supplied(run, tree, context, is_asked=True))
        run = dataclasses.replace(run, level_names=levels)
        if run.log.done or run.clusters.proposed:
            known, names = run.clusters.all_suggested, suggest(run, context)
            editor = Editor(None, run)
            editor.apply(Suggest({c: name for c, name in names.items() if name != known.get(c)}))
            run = editor.run
    return run, context.journal.messages


@dataclasses.dataclass(frozen=True)
class Renew:
    """The edit that follows a merge or a split, as the suggested names no longer hold."""

    #: Its run is read only in the step, as another process may update it until then.
    editor: Editor

    def outcome(self, clusters: Clusters, model: Model) -> Outcome:
        before = (run := self.editor.run).clusters.of_item
        is_moved = before != clusters.of_item
        changed = np.union1d(before[is_moved], clusters.of_item[is_moved]).tolist()
        stale = [c for c in changed if c in clusters and c not in clusters.given]
        if not (stale and any(clusters.all_suggested.values())):
            return "", []
        try:
            context = Job().context(model.plan.config, "cpu", run.items)
            fresh = suggest(run, context, clusters)
        except InputError as error:
            return f"The names were not renewed: {str(error).rstrip('.')}", []
        others = [name for cluster, name in clusters.names.items() if cluster not in stale]
        names = _numbered([*others, *(fresh[cluster] for cluster in stale)])[len(others) :]
        renewed = dict(zip(stale, names, strict=True))
        summary = "; ".join(f"Cluster {c} is now {name}" for c, name in renewed.items() if name)
        return summary, Suggest(renewed).outcome(clusters, model)[1]


def suggest(run: Run, context: Context, clusters: Clusters | None = None) -> dict[int, str]:
    """By id, a name for each of the clusters as the corrections have left them."""
    ids, labels = np.unique((clusters or run.clusters).of_item, return_inverse=True)
    tree = _Tree(run, labels)
    names = _supplied(run, tree, context, is_asked=True)[: len(ids)]
    return dict(zip(ids.tolist(), _numbered([name or "" for name in names]), strict=True))


def _has_namer(run: Run) -> bool:
    return run.kind.name_groups is not Items.name_groups


def _listed(words: Iterable[str] | None) -> list[str] | None:
    if words is None:
        return None
    listed = [*dict.fromkeys(filter(None, (tidy_name(str(word)) for word in words)))]
    if not 0 < len(listed) <= _MOST_WORDS:
        raise InputError(f"Give from 1 to {_MOST_WORDS:,} names, one a line, not {len(listed):,}.")
    if len(longest := max(listed, key=len)) > _LONGEST_WORD:
        raise InputError(f"Give one name a line. This is too long for one: {longest[:60]}...")
    return listed


def _supplied(run: Run, tree: _Tree, context: Context, *, is_asked: bool) -> list[str | None]:
    """Every failure is an `InputError`, so that it costs no fit, edit or update."""
    model = run.model
    encoder, values = main_view(model.plan.encoder.component, model.encoded.values)
    groups = Groups(
        tree.members,
        tree.n_clusters,
        tree.parents(),
        encoder,
        values,
        model.rows,
        is_asked,
        run.name_words,
    )
    try:
        items = find_input(run).items if run.items is None else run.items
        given = cpu_if_gpu_fails(items.name_groups)(groups, context) or [None] * len(groups)
        names = [None if name is None else tidy_name(name) or NO_NAME for name in given]
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{type(error).__name__}: {error}") from error
    if len(names) != len(groups):
        raise InputError(f"{len(names)} names were supplied for {len(groups)} groups.")
    return names


class _Tree:
    """The clusters of all levels as one list of groups, with each set of items once."""

    def __init__(self, run: Run, clusters: np.ndarray | None = None) -> None:
        clusters = run.clusters.fitted if clusters is None else clusters
        self.n_clusters = int(clusters.max()) + 1
        others = (level.labels[run.model.rows.of_item] for level in run.model.levels)
        self._partitions = [clusters, *others]
        self.members: list[np.ndarray] = []
        self._places: dict[bytes, int] = {}
        #: For each partition, the group of each label.
        self._groups = [
            np.array([self._enter(members) for members in members_of(labels)])
            for labels in self._partitions
        ]

    def _enter(self, members: np.ndarray) -> int:
        place = self._places.setdefault(hashlib.sha256(members.data).digest(), len(self.members))
        if place == len(self.members):
            self.members.append(members)
        return place

    def parents(self) -> np.ndarray:
        found = []
        for members in self.members:
            larger = [
                (len(self.members[group]), group)
                for group, shared in self._holders(members)
                if 2 * shared > len(members) < len(self.members[group])
            ]
            found.append(min(larger, default=(0, -1))[1])
        return np.array(found)

    def _holders(self, members: np.ndarray) -> list[tuple[int, int]]:
        """In each partition, the group that holds most of `members`, and how many it holds."""
        counts = (np.bincount(labels[members]) for labels in self._partitions)
        pairs = zip(self._groups, counts, strict=True)
        return [(int(groups[shared.argmax()]), int(shared.max())) for groups, shared in pairs]

    def known_from(self, before: Run | None, or_nearest: bool = False) -> list[str | None]:
        """For each group, the name that the same items had, if any."""
        if before is None:
            return [None] * len(self.members)
        old = _Tree(before)
        known = {
            group: name
            for groups in reversed(old._groups)
            for group, name in zip(groups, before.level_names.get(len(groups), ()), strict=False)
            if name
        }

        def nearest(members: np.ndarray) -> str | None:
            overlaps = [
                (shared / (len(members) + len(old.members[group]) - shared), known[group])
                for group, shared in old._holders(members)
                if group in known and 2 * shared > len(members)
            ]
            return max(overlaps, default=(0, NO_NAME))[1] if or_nearest else None

        same = (known.get(old._places.get(key, -1)) for key in self._places)
        return [name or nearest(members) for name, members in zip(same, self.members, strict=True)]

    def by_level(self, names: Sequence[str | None]) -> dict[int, list[str]]:
        levels = (_numbered([names[at] or "" for at in groups]) for groups in self._groups[::-1])
        return {len(level): level for level in levels if any(level)}


def _numbered(names: list[str]) -> list[str]:
    """No two alike, even to a disk that ignores letter case."""
    taken, last, found = {name.casefold() for name in names}, Counter[str](), []
    for name in names:
        key = name.casefold()
        last[key] += 1
        if name and last[key] > 1:
            while f"{key} ({last[key]})" in taken:
                last[key] += 1
            name = f"{name} ({last[key]})"
        found.append(name)
    return found
