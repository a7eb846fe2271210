"""edits.jsonl: the corrections of a run, one line each. Lines are only ever added."""

from __future__ import annotations

import json
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import Timeout

from clust.corrections.log import Log, as_line, from_lines
from clust.errors import InputError
from clust.io.new_files import cannot_write
from clust.io.run import EDITS, Run
from clust.runtime.locks import locked

_LOCK = ".edits.lock"
_LONGEST_WAIT = 600
_DAMAGE = ValueError, LookupError, TypeError, OverflowError, RecursionError


class EditLock:
    """Held while a run folder's files change. Its holder, one thread, may take it again."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._is_held = folder, False

    @contextmanager
    def held(self) -> Iterator[None]:
        with ExitStack() as stack:
            if not self._is_held:
                try:
                    stack.enter_context(locked(self._folder / _LOCK, _LONGEST_WAIT))
                except Timeout:
                    raise InputError(f"Another command still writes to {self._folder}.") from None
                except OSError as error:
                    raise cannot_write(self._folder, error) from error
                self._is_held = True
                stack.callback(setattr, self, "_is_held", False)
            yield


def fit_mark(run: Run) -> int:
    """Tells the fit that a log belongs to from others."""
    return zlib.crc32(run.model.labels[run.model.rows.of_item].astype("<i8").tobytes())


def log_text(run: Run) -> str:
    return "".join([_line(fit=fit_mark(run)), *map(as_line, run.log.events())])


def tables_line(labels: Path, clusters: Path) -> str:
    """Records that clust wrote these, so that the user's changes to them show."""
    return _line(labels=zlib.crc32(labels.read_bytes()), clusters=zlib.crc32(clusters.read_bytes()))


def wrote_table(table: Path, content: bytes) -> bool:
    mark = zlib.crc32(content)
    return any(entry.get(table.stem) == mark for entry in _entries(table.parent))


def ends_in_edit(folder: Path) -> bool:
    """Whether labels.csv has yet to be written for the last one."""
    return any("labels" not in entry for entry in _entries(folder)[1:][-1:])


def is_carried_on(folder: Path, run: Run) -> bool:
    """Whether `run` knows every correction in force in `folder`, whatever run that holds."""
    try:
        steps = [entry for entry in _entries(folder)[1:] if "labels" not in entry]
        theirs = from_lines(steps, sys.maxsize).done
    except _DAMAGE:
        return False
    return {step.time for step in theirs} <= {
        step.time for step in (*run.log.done, *run.log.undone)
    }


def read_log(folder: Path, run: Run) -> Log:
    try:
        first, *entries = _entries(folder) or [{"fit": fit_mark(run)}]
        if first["fit"] == fit_mark(run):
            return from_lines((entry for entry in entries if "labels" not in entry), len(run.names))
        fault = "belongs to another fit"
    except _DAMAGE as error:
        fault = f"is damaged ({type(error).__name__}: {error})"
    raise InputError(
        f"{folder / EDITS} {fault}. Restore it, or move it away to have the run without its "
        "corrections."
    )


def append(folder: Path, run: Run, line: str) -> None:
    """On the disk when it returns. The caller holds the `EditLock`."""
    try:
        with (folder / EDITS).open("a+b", buffering=0) as file:
            end = _whole_length(file)
            file.truncate(end)
            data = memoryview((line if end else _line(fit=fit_mark(run)) + line).encode())
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
    except OSError as error:
        raise cannot_write(folder / EDITS, error) from error


def _whole_length(file: BinaryIO) -> int:
    """Without a last line that a kill or a full disk cut short."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 1, 0))
    if file.read(1) == b"\n":
        return size
    file.seek(0)
    return file.read().rfind(b"\n") + 1


def _entries(folder: Path) -> list[dict[str, Any]]:
    try:
        *lines, _unfinished = (folder / EDITS).read_bytes().split(b"\n")
    except FileNotFoundError:
        return []
    return [json.loads(line) for line in lines if line.strip()]


def _line(**entry: int) -> str:
    return json.dumps(entry) + "\n"
