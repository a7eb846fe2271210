"""An export on the disk: which files clust wrote there, and where they are now."""

from __future__ import annotations

import csv
import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import Timeout

from clust.errors import InputError
from clust.escaping import item_cell
from clust.inputs.folders import is_record
from clust.io.export_names import folded, numbered_names
from clust.io.new_files import cannot_write
from clust.io.run import RECORD, STRUCTURE, Run
from clust.io.source import file_fingerprint, has_file_each
from clust.runtime.locks import locked

LISTING = "items.csv"
_LEDGER, _LOCK, _PARTIAL = ".export.jsonl", ".export.lock", ".export-partial"


class Written(NamedTuple):
    """A line of the ledger. It is added before the file takes its place."""

    #: Of `item_keys`, or the usual name of a file that holds many items.
    key: str
    file: str
    fingerprint: int
    #: Size and time, which spare a look at the content.
    stamp: Sequence[int] = ()
    cluster: int = -1


class Found(NamedTuple):
    file: str
    #: If not, the user has changed it, and it is never touched again.
    is_ours: bool


def item_keys(run: Run) -> list[str]:
    """By content, so that they hold for a renamed file and for another run on the same items."""
    if not has_file_each(run):
        whole = 0 if run.fingerprints is None else int(run.fingerprints[0])
        return [f"{whole:x}:{row}" for row in range(len(run.names))]
    assert run.fingerprints is not None
    seen, keys = Counter[int](), []
    for fingerprint in run.fingerprints.tolist():
        keys.append(f"{fingerprint:x}:{seen[fingerprint]}")
        seen[fingerprint] += 1
    return keys


class ExportFolder:
    """Never deletes or replaces an item's file, which may have become its only copy."""

    def __init__(self, path: Path, run: Run) -> None:
        self.path, self.keys = path, item_keys(run)
        stamps = dict(_walk(path))
        lines = self._ledger() or self._presumed(run)
        self.written = {line.key: line for line in lines}
        self.found = self._find(stamps, lines)
        self._taken = set(map(folded, stamps))
        self._names: dict[str, Iterator[str]] = {}

    @classmethod
    @contextmanager
    def claimed(cls, path: Path, run: Run) -> Iterator[ExportFolder]:
        """For writing: a new or empty folder, or an earlier export."""
        with ExitStack() as stack:
            try:
                path.mkdir(parents=True, exist_ok=True)
                is_export = (path / _LEDGER).exists() or (
                    is_record(path / RECORD) and not (path / STRUCTURE).exists()
                )
                if not is_export and {entry.name for entry in path.iterdir()} - {_LOCK, _PARTIAL}:
                    raise InputError(
                        f"{path} is not empty. Give a new or empty folder, or an earlier export."
                    )
                stack.enter_context(locked(path / _LOCK))
            except Timeout:
                raise InputError(f"Another export is writing to {path}.") from None
            except OSError as error:
                raise cannot_write(path, error) from error
            for leftover in path.glob(f"{_PARTIAL}*"):
                leftover.unlink()
            folder = cls(path, run)
            folder._start_ledger()
            yield folder

    def input(self) -> str | None:
        """That of the run which was exported last."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            return str(json.loads((self.path / RECORD).read_bytes())["input"] or "") or None
        return None

    def add(self, key: str, file: str, write: Callable[[Path], object], cluster: int = -1) -> str:
        """Write a new file, numbered if the name is taken. Returns its name."""
        return self._put(key, self._free(file), write, cluster)

    def replace(self, key: str, write: Callable[[Path], object]) -> str:
        """Write the file `key` in place of our earlier one, or beside one that is the user's."""
        earlier = self.found.get(key)
        return (
            self._put(key, earlier.file, write)
            if earlier and earlier.is_ours
            else self.add(key, key, write)
        )

    def move(self, key: str, folder: str, name: str, cluster: int) -> str:
        """Bring our file to `folder`, as `name` or numbered, unless it is there. Returns where."""
        line, file = self.written[key], self.found[key].file
        source, target = self.path / file, self.path / folder
        if folder_of(file) != folder and not (target.exists() and target.samefile(source.parent)):
            file = self._free(f"{folder}/{name}")
            target.mkdir(parents=True, exist_ok=True)
            # A kill after this leaves the file where its cluster belongs, to be found by content.
            source.rename(self.path / file)
            _remove_if_empty(source.parent, self.path)
        if (file, cluster) != (line.file, line.cluster):
            self._enter(line._replace(file=file, cluster=cluster))
        return file

    def remove(self, key: str) -> None:
        if (found := self.found.get(key)) and found.is_ours:
            (self.path / found.file).unlink()
            self._taken.discard(folded(found.file))

    def _put(self, key: str, file: str, write: Callable[[Path], object], cluster: int = -1) -> str:
        partial = self.path / f"{_PARTIAL}{PurePosixPath(file).suffix}"
        try:
            write(partial)
            self._enter(
                Written(key, file, file_fingerprint(partial), _stamp(partial.lstat()), cluster)
            )
            (self.path / file).parent.mkdir(parents=True, exist_ok=True)
            partial.replace(self.path / file)
        except OSError as error:
            cause = error.strerror or error
            raise OSError(
                f"Cannot write {self.path / file}: {cause}. The same command resumes."
            ) from error
        finally:
            partial.unlink(missing_ok=True)
        return file

    def _free(self, file: str) -> str:
        names = self._names.setdefault(folded(file), numbered_names(file))
        name = next(
            n for n in names if folded(n) not in self._taken and not os.path.lexists(self.path / n)
        )
        self._taken.add(folded(name))
        return name

    def _enter(self, line: Written) -> None:
        with (self.path / _LEDGER).open("a", encoding="ascii") as ledger:
            ledger.write(json.dumps(line) + "\n")

    def _start_ledger(self) -> None:
        """Anew, without what is gone or a line that a kill cut short."""
        lines = (json.dumps(self.written[key]) + "\n" for key in self.found)
        (partial := self.path / _PARTIAL).write_text("".join(lines), encoding="ascii")
        partial.replace(self.path / _LEDGER)

    def _ledger(self) -> list[Written]:
        try:
            *lines, _unfinished = (self.path / _LEDGER).read_bytes().split(b"\n")
            return [Written(*json.loads(line)) for line in lines]
        except FileNotFoundError:
            return []
        except (ValueError, TypeError):
            raise InputError(
                f"{self.path / _LEDGER} is damaged. Delete it, and try again."
            ) from None

    def _presumed(self, run: Run) -> list[Written]:
        """Without a ledger, the run's fingerprints tell the files, and the list their places."""
        lines, listed = [], {}
        if is_record(self.path / RECORD):
            own = [name for name in (RECORD, LISTING) if (self.path / name).is_file()]
            lines = [Written(name, name, file_fingerprint(self.path / name)) for name in own]
            with (
                suppress(OSError, ValueError, KeyError, csv.Error),
                (self.path / LISTING).open(encoding="utf-8", newline="") as file,
            ):
                listed = {
                    row["item"]: (row["file"], int(row["cluster"])) for row in csv.DictReader(file)
                }
        if run.fingerprints is not None and has_file_each(run):
            for key, name, fingerprint in zip(
                self.keys, run.names, run.fingerprints.tolist(), strict=True
            ):
                place, cluster = listed.get(item_cell(name), ("", -1))
                lines.append(Written(key, place, fingerprint, (), cluster))
        return lines

    def _find(self, stamps: dict[str, list[int]], lines: list[Written]) -> dict[str, Found]:
        """By place and stamp, then by content, and last by place alone."""
        others, found = dict(stamps), {}
        # Also by an earlier line, as a kill may have kept the last one's file from arriving.
        for line in lines:
            if line.key not in found and others.get(line.file) == line.stamp:
                found[line.key], self.written[line.key] = Found(line.file, True), line
                del others[line.file]
        missing = [line for key, line in self.written.items() if key not in found]
        content = {file: file_fingerprint(self.path / file) for file in others} if missing else {}
        clues: list[tuple[bool, Callable[[str, int], object]]] = [
            (True, lambda file, fingerprint: (file, fingerprint)),
            (True, lambda file, fingerprint: (PurePosixPath(file).name, fingerprint)),
            (True, lambda file, fingerprint: fingerprint),
            (False, lambda file, fingerprint: file),
        ]
        for is_ours, clue in clues:
            files = defaultdict(list)
            for file, fingerprint in reversed(content.items()):
                files[clue(file, fingerprint)].append(file)
            for line in missing:
                if line.key not in found and (alike := files[clue(line.file, line.fingerprint)]):
                    found[line.key] = Found(file := alike.pop(), is_ours)
                    del content[file]
                    if is_ours:
                        self.written[line.key] = line._replace(stamp=stamps[file])
        return found


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def _walk(root: Path, folder: str = "") -> Iterator[tuple[str, list[int]]]:
    """Each visible file with its stamp. A link to a folder is not followed."""
    with os.scandir(root / folder) as scan:
        entries = sorted((entry for entry in scan if entry.name[0] != "."), key=lambda e: e.name)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(root, f"{folder}{entry.name}/")
        else:
            yield folder + entry.name, _stamp(entry.stat(follow_symlinks=False))


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def _remove_if_empty(folder: Path, root: Path) -> None:
    if folder != root:
        with suppress(OSError):
            folder.rmdir()
