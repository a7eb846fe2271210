"""A run folder while it is being viewed and edited."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.messages import Message
from clust.corrections.edits import Edit, Merge, Move, Rename, Split
from clust.errors import InputError, unknown_name
from clust.escaping import printable
from clust.io.cache_store import CachedShelf
from clust.io.run import Run
from clust.io.source import find_input
from clust.jobs.editing import Change, Editor
from clust.report.content import shared_content
from clust.report.grouping import grouping_content
from clust.report.highlights import Highlights
from clust.report.page import render
from clust.server.showing import Showing

#: An edit is in the log at once. labels.csv follows when the user pauses for this long.
_PAUSE_SECONDS = 3.0
_STALE = "The run was edited elsewhere, so this was not done. The page is up to date now."
_EDITS: dict[str, Callable[[dict[str, Any]], Edit]] = {
    "merge": lambda asked: Merge(asked["clusters"]),
    "split": lambda asked: Split(asked["cluster"]),
    "move": lambda asked: Move(asked["items"], asked["to"]),
    "rename": lambda asked: Rename(asked["cluster"], asked["name"]),
}


class Session:
    """Any thread may call it. `tell` gets what the user should know."""

    def __init__(
        self, folder: Path, moved: str | None, tell: Callable[[list[Message]], None]
    ) -> None:
        self._folder, self._moved, self._tell = folder, moved, tell
        self._editor = Editor(folder)
        run = self._editor.run = self._with_input(self._editor.run, is_first=True)
        tell(self._editor.catch_up())
        self.showing = Showing(run, run.items)
        self._lock = threading.RLock()
        #: The run that pages have been given, and its number.
        self._known, self._version = run, 0
        self._pause: threading.Timer | None = None
        #: The last move, with the run before it and the cluster that it went to.
        self._lesson: tuple[Run, Move, int] | None = None

    def page(self) -> str:
        with self._lock:
            run, showing = self._present(), self.showing
            content = shared_content(run, showing.items, Highlights.of(run), self._all())
            content["grouping"]["version"] = self._version
        content["server"] = {
            "folder": printable(str(self._folder.absolute())),
            "edition": showing.edition,
            "hasPictures": showing.has_pictures,
            "findsMeaning": showing.finds_meaning,
        }
        return render(content)

    def news(self, version: int) -> dict[str, Any]:
        """What a page needs that shows this version."""
        with self._lock:
            run = self._present()
            news: dict[str, Any] = {"edition": self.showing.edition}
            if version != self._version:
                content = grouping_content(run, Highlights.of(run), self.showing.frame, self._all())
                news["grouping"] = content | {"version": self._version}
            return news

    def edit(self, asked: dict[str, Any]) -> dict[str, Any]:
        """An edit is made only on the clusters that the user saw."""
        with self._lock:
            self._present()
            if asked["version"] != self._version:
                return self.news(asked["version"]) | {"refusal": _STALE}
            summary = printable(self._make(asked).summary)
            if self._pause:
                self._pause.cancel()
            self._pause = threading.Timer(_PAUSE_SECONDS, self._publish)
            self._pause.start()
            return self.news(asked["version"]) | {"summary": f"{summary}."}

    def followers(self) -> dict[str, Any]:
        """The items that would have followed the last move, had it taught them, and its target."""
        with self._lock:
            now, lesson = self._present().clusters, self._lesson
        if not lesson or not (now.of_item[lesson[1].items] == lesson[2]).all():
            raise InputError("First move some items. Others like them can then follow.")
        before, move, target = lesson
        found = Editor(None, before).preview(dataclasses.replace(move, teach=True)).followers
        is_free = ~now.placed[found] & (now.of_item[found] != target)
        return {"items": found[is_free].tolist(), "to": target}

    def close(self) -> None:
        """Brings the folder's other files up to date, if there was an edit."""
        with self._lock:
            pause, self._pause = self._pause, None
        if pause:
            pause.cancel()
            pause.join()
            self._publish(report=True)

    def _make(self, asked: dict[str, Any]) -> Change:
        if asked["action"] == "undo":
            return self._editor.undo()
        if asked["action"] == "redo":
            return self._editor.redo()
        if asked["action"] not in _EDITS:
            raise unknown_name("edit", asked["action"], [*_EDITS, "undo", "redo"])
        before, edit = self._editor.run, _EDITS[asked["action"]](asked)
        change = self._editor.apply(edit)
        if isinstance(edit, Move):
            self._lesson = before, edit, int(change.after.of_item[edit.items[0]])
        return change

    def _present(self) -> Run:
        """The run as it is on the disk now."""
        self._editor.refresh()
        if (run := self._editor.run) is not self._known:
            self._known, self._version = run, self._version + 1
            if run.model is not self.showing.run.model:
                self.showing, self._lesson = Showing(run, self._with_input(run).items), None
        return run

    def _all(self) -> np.ndarray:
        return np.arange(len(self.showing))

    def _with_input(self, run: Run, is_first: bool = False) -> Run:
        if not run.kind.can_be_shown:
            return run
        try:
            # Only reading, as the run may have been made without the cache.
            items = find_input(run, self._moved).items.with_shelf(CachedShelf(writes=False))
            return dataclasses.replace(run, items=items)
        except InputError as error:
            if self._moved and is_first:
                raise
            self._tell([Message("warning", f"{error} The page shows names only.")])
            return run

    def _publish(self, report: bool = False) -> None:
        try:
            self._tell(self._editor.publish(report=report))
        except (InputError, OSError) as error:
            text = f"The edits are saved, but the run's other files lag behind them: {error}"
            self._tell([Message("warning", text)])
