"""The corrections as a list of steps, and as the lines of edits.jsonl.

A step holds what an edit did, not what was asked, so it replays alike in every release.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, get_args

import numpy as np

from clust.errors import InputError

#: ``merge`` takes whole clusters. The next three take items: placed by the user, taught by placed
#: ones, or carried along, as by a split. The last two name a cluster.
Action = Literal["merge", "place", "teach", "carry", "rename", "suggest"]
Turn = Literal["undo", "redo"]


@dataclass(frozen=True, eq=False)
class Effect:
    action: Action
    #: The cluster that gains the members or the name.
    cluster: int
    #: Positions of items; for a merge, ids of clusters.
    members: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0, np.int64))
    name: str = ""

    @property
    def takes_items(self) -> bool:
        return self.action in ("place", "teach", "carry")


@dataclass(frozen=True, eq=False)
class Step:
    """What one undo takes back."""

    summary: str
    effects: tuple[Effect, ...]
    #: When it was made, which also tells it from every other step.
    time: str = dataclasses.field(default_factory=lambda: datetime.now(UTC).isoformat())


@dataclass(frozen=True, eq=False)
class Log:
    #: In force, oldest first.
    done: tuple[Step, ...] = ()
    #: Taken back; a redo brings back the last.
    undone: tuple[Step, ...] = ()

    def then(self, event: Step | Turn) -> Log:
        if isinstance(event, Step):
            return Log((*self.done, event))
        if not (self.done if event == "undo" else self.undone):
            raise InputError(f"There is no edit to {event}.")
        if event == "undo":
            return Log(self.done[:-1], (*self.undone, self.done[-1]))
        return Log((*self.done, self.undone[-1]), self.undone[:-1])

    def events(self) -> list[Step | Turn]:
        """The shortest history that leads here."""
        undos: list[Turn] = ["undo"] * len(self.undone)
        return [*self.done, *reversed(self.undone), *undos]

    def followed_by(self, leaders: np.ndarray, first: int) -> Log:
        """With new items, from position `first`, each going wherever its leader went.

        A new item that has no leader, -1, is touched by merges alone.
        """

        def followed(step: Step) -> Step:
            effects = []
            for effect in step.effects:
                effects.append(effect)
                if effect.takes_items and (joins := np.isin(leaders, effect.members)).any():
                    effects.append(Effect("carry", effect.cluster, first + np.flatnonzero(joins)))
            return dataclasses.replace(step, effects=tuple(effects))

        return Log(tuple(map(followed, self.done)), tuple(map(followed, self.undone)))


def as_line(event: Step | Turn) -> str:
    if not isinstance(event, Step):
        return json.dumps({"turn": event}) + "\n"
    effects = [
        {"action": effect.action, "cluster": effect.cluster}
        | ({"members": effect.members.tolist()} if len(effect.members) else {"name": effect.name})
        for effect in event.effects
    ]
    step = {"summary": event.summary, "time": event.time, "effects": effects}
    return json.dumps(step, separators=(",", ":")) + "\n"


def from_lines(lines: Iterable[dict[str, Any]], n_items: int) -> Log:
    """From parsed lines. Raises `ValueError`, `LookupError` or `TypeError` for a damaged one."""
    done: list[Step] = []
    undone: list[Step] = []
    for data in lines:
        if "turn" in data:
            source, target = {"undo": (done, undone), "redo": (undone, done)}[data["turn"]]
            target.append(source.pop())
        else:
            effects = tuple(_effect(effect, n_items) for effect in data["effects"])
            done.append(Step(data["summary"], effects, data["time"]))
            undone.clear()
    return Log(tuple(done), tuple(undone))


def _effect(data: dict[str, Any], n_items: int) -> Effect:
    members = np.array(data.get("members", ()), np.int64)
    effect = Effect(data["action"], int(data["cluster"]), members, str(data.get("name", "")))
    is_outside = (members < 0).any() or (effect.takes_items and (members >= n_items).any())
    if is_outside or effect.cluster < 0 or effect.action not in get_args(Action):
        raise ValueError(f"an impossible {effect.action!r}")
    return effect
