"""Applies edits to a run: in memory, or to its folder while others may be doing the same."""

from __future__ import annotations

import dataclasses
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clust.api.messages import Message
from clust.corrections.clusters import Clusters
from clust.corrections.edits import Edit, as_step
from clust.corrections.log import Step, Turn, as_line
from clust.errors import InputError
from clust.io import edit_log
from clust.io.model_files import load_model
from clust.io.new_files import finish_moving_in
from clust.io.run import EDITS, FILES, REPORT, STRUCTURE, Run
from clust.io.run_tables import publish, unread_labels
from clust.jobs.reporting import write_report


@dataclass(frozen=True, eq=False)
class Change:
    """What an edit did, or would do."""

    summary: str
    before: Clusters
    after: Clusters
    #: Positions of the items that moved ones taught.
    followers: np.ndarray
    item_names: Sequence[str]

    @property
    def items(self) -> np.ndarray:
        """Positions of the items whose cluster changes."""
        return np.flatnonzero(self.before.of_item != self.after.of_item)

    @property
    def moves(self) -> list[tuple[str, int, int]]:
        """For each of them its name, and its cluster before and after."""
        before, after = self.before.of_item, self.after.of_item
        return [
            (self.item_names[at], int(before[at]), int(after[at])) for at in self.items.tolist()
        ]


class Editor:
    """Threads may share one, and other processes may edit the same folder.

    Without a `folder`, it edits `run` in memory.
    """

    def __init__(self, folder: Path | None, run: Run | None = None) -> None:
        self.folder, self._turn = folder, threading.RLock()
        self._seen = {name: self._stamp(name) for name in (STRUCTURE, EDITS)}
        if folder:
            self._lock, run = edit_log.EditLock(folder), load_model(folder)
        assert run
        self.run = run

    def preview(self, *edits: Edit) -> Change:
        run = self.run
        return _changed(run, as_step(edits, run.clusters, run.model))[1]

    def apply(self, *edits: Edit) -> Change:
        """As one step, which is on the disk when this returns."""
        with self._writing():
            return self._record(as_step(edits, self.run.clusters, self.run.model))

    def undo(self) -> Change:
        with self._writing():
            return self._record("undo")

    def redo(self) -> Change:
        with self._writing():
            return self._record("redo")

    def publish(self, report: bool = False) -> list[Message]:
        """Bring the folder's tables, its record and, if asked, its page up to date with the log."""
        if self.folder is None:
            return []
        with self._writing():
            messages = publish(self.run, self.folder)
        return messages + (write_report(self.run, self.folder / REPORT) if report else [])

    def catch_up(self) -> list[Message]:
        """`publish` what a killed editor left only in the log, or warn of an edited labels.csv."""
        assert self.folder
        if edit_log.ends_in_edit(self.folder) and os.access(self.folder, os.W_OK):
            return self.publish(report=True)
        return unread_labels(self.run, self.folder)

    def refresh(self) -> bool:
        """Take in what other processes have written. Returns whether there was anything."""
        with self._turn:
            now = {name: self._stamp(name) for name in self._seen}
            if self.folder is None or now == self._seen:
                return False
            if now[STRUCTURE] == self._seen[STRUCTURE]:
                log = edit_log.read_log(self.folder, self.run)
                self.run = dataclasses.replace(self.run, log=log)
            else:
                self.run = load_model(self.folder)
            self._seen = now
            return True

    def _record(self, event: Step | Turn) -> Change:
        run, change = _changed(self.run, event)
        if not isinstance(event, Step) or event.effects:
            if self.folder:
                edit_log.append(self.folder, run, as_line(event))
            self.run = run
        return change

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._turn:
            if self.folder is None:
                yield
                return
            with self._lock.held():
                finish_moving_in(self.folder, FILES)
                known = self.run.clusters.fitted
                self.refresh()
                if not np.array_equal(self.run.clusters.fitted[: len(known)], known):
                    raise InputError(f"Another run has replaced {self.folder}. Look at it again.")
                yield
                self._seen[EDITS] = self._stamp(EDITS)

    def _stamp(self, name: str) -> tuple[int, int, int] | None:
        if self.folder is None or not (self.folder / name).is_file():
            return None
        status = (self.folder / name).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns


def _changed(run: Run, event: Step | Turn) -> tuple[Run, Change]:
    after = dataclasses.replace(run, log=run.log.then(event))
    taught = [np.empty(0, np.int64)]
    if isinstance(event, Step):
        summary = event.summary
        taught += [effect.members for effect in event.effects if effect.action == "teach"]
    elif event == "undo":
        summary = f"Undone: {run.log.done[-1].summary}"
    else:
        summary = f"Redone: {run.log.undone[-1].summary}"
    return after, Change(summary, run.clusters, after.clusters, np.concatenate(taught), run.names)
