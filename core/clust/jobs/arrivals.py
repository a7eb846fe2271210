"""Tells which items of an input are new to a run, and what to call them."""

from __future__ import annotations

import dataclasses
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from clust.api.items import Files
from clust.corrections.batches import Origin
from clust.errors import InputError
from clust.escaping import counted
from clust.inputs.dataset import Dataset, RowNumbers
from clust.io.run import Run
from clust.io.source import file_places, fingerprints, has_file_each, owners
from clust.vectors.distinct import equal_rows

#: With this share of distinct rows, two equal ones are the same item rather than chance.
_MOSTLY_DISTINCT = 0.99


@dataclass(frozen=True, eq=False)
class Arrival:
    #: With the new items named, and with what was learned about the old ones.
    run: Run
    #: Which of the encoded items are new.
    is_new: np.ndarray
    origin: Origin
    notes: list[str] = field(default_factory=list)


class FileArrivals:
    """A file is known by its content, wherever it lies now. Only the others need encoding."""

    def __init__(self, run: Run, dataset: Dataset) -> None:
        files = dataset.items
        if not (isinstance(files, Files) and dataset.path):
            raise InputError(
                f"This run's {run.kind.noun}s are files, so new ones must be files too."
            )
        assert run.fingerprints is not None
        self._files, self._marks = files, np.asarray(fingerprints(dataset.path, files))
        is_known = np.isin(self._marks, run.fingerprints)
        assert run.input_path
        if not run.input_path.exists() and 2 * is_known.sum() > len(run.names):
            run = dataclasses.replace(run, input_path=dataset.path)
        self.run, self._is_known = run, is_known
        #: Positions in the input.
        self.unknown = np.flatnonzero(~is_known)

    def settled(self, encoded: np.ndarray, nearest: np.ndarray) -> Arrival:
        """From the positions in the input that were `encoded`, and each one's nearest old item.

        A changed file stays the same item if it is still most like its former self.
        """
        run, files = self.run, self._files
        assert run.fingerprints is not None
        old = file_places(run)
        at_place = {_plain(old.root, name): at for at, name in enumerate(old.names)}
        former = [at_place.get(_plain(files.root, name), -1) for name in files.names]
        names, marks = list(run.names), run.fingerprints.copy()
        was = np.array(former)[encoded]
        is_new = (was < 0) | (run.model.rows.of_item[was] != nearest)
        marks[was[~is_new]] = self._marks[encoded[~is_new]]
        moved, copies = self._moved(old, former)
        taken = set(names) - {names[at] for at in moved}
        rows = [*moved.values(), *encoded[is_new].tolist()]
        items = [*moved, *range(len(names), len(names) + int(is_new.sum()))]
        names += [""] * int(is_new.sum())
        for at, row in zip(items, rows, strict=True):
            names[at] = _free(self._name(old.root, files.names[row]), taken)
        marks = np.concatenate([marks, self._marks[encoded[is_new]]])
        counts = {
            "Moved or renamed": len(moved),
            "Changed, and kept in their clusters": int((~is_new).sum()),
            "Not added, as the run has the same content under another name": copies,
        }
        notes = [f"{what}: {counted(count, 'file')}." for what, count in counts.items() if count]
        root = (
            files.root.relative_to(old.root) if files.root.is_relative_to(old.root) else files.root
        )
        origin = Origin(str(root), 0, np.array(items, np.int64), [files.names[row] for row in rows])
        return Arrival(
            dataclasses.replace(run, names=names, fingerprints=marks), is_new, origin, notes
        )

    def _moved(self, old: Files, former: list[int]) -> tuple[dict[int, int], int]:
        """For old items that have left their place, where the input has them; and mere copies."""
        marks = np.asarray(self.run.fingerprints)
        strays = [
            row
            for row in np.flatnonzero(self._is_known).tolist()
            if former[row] < 0 or marks[former[row]] != self._marks[row]
        ]
        alike = np.flatnonzero(np.isin(marks, self._marks[strays]))
        gone, moved = defaultdict(list), {}
        for at in alike[fingerprints(old.root, old.take(alike)) != marks[alike]][::-1].tolist():
            gone[marks[at]].append(at)
        for row in strays:
            if gone[self._marks[row]]:
                moved[gone[self._marks[row]].pop()] = row
        return moved, len(strays) - len(moved)

    def _name(self, root: Path, entry: str) -> str:
        """Its path in the run's input, or else in its own folder, behind that folder's name."""
        place = Path(_plain(self._files.root, entry))
        if place.is_relative_to(root := Path(_plain(root, ""))):
            return place.relative_to(root).as_posix()
        return f"{Path(_plain(self._files.root, '')).name}/{entry}"


def row_arrivals(run: Run, dataset: Dataset, kept: np.ndarray, values: np.ndarray) -> Arrival:
    """For items without a file of their own: the `values` of those that were `kept`.

    The input may be just the new ones, or an earlier input that has grown.
    """
    assert not has_file_each(run)
    marks = fingerprints(dataset.path, dataset.items)
    mark = 0 if marks is None else int(marks[0])
    origins, owner, _ = owners(run)
    path = dataset.path and _plain(dataset.path, "")
    same = [n for n, origin in enumerate(origins) if path and origin.path == path]
    if has_names := not isinstance(dataset.names, RowNumbers):
        position = {name: at for at, name in enumerate(run.names)}
        items = np.array([position.get(dataset.names[row], -1) for row in kept.tolist()])
    else:
        items = _equal_items(run, values)
        is_known = bool(same) or (mark != 0 and any(o.fingerprint == mark for o in origins))
        is_telling = len(run.model.labels) >= _MOSTLY_DISTINCT * len(run.names)
        if not (is_known or is_telling or np.sum(items >= 0) == len(run.names)):
            items[:] = -1
    is_new = items < 0
    # An old item stays with its own file, unless that has been overwritten or is outgrown.
    holds_all = np.sum(~is_new) == len(run.names)
    is_here = is_new | holds_all | np.isin(owner[items], same)
    items[is_new] = len(run.names) + np.arange(is_new.sum())
    lost = np.setdiff1d(np.flatnonzero(np.isin(owner, same)), items)
    entries = np.concatenate([kept[is_here], np.full(len(lost), -1)])
    origin = Origin(path or None, mark, np.concatenate([items[is_here], lost]), entries)
    names = [dataset.names[row] for row in kept[is_new].tolist()]
    notes = [f"No longer in the file, but still in the run: {counted(len(lost), 'row')}."]
    names_now = [*run.names, *names] if has_names else _numbered_on(run.names, len(names))
    return Arrival(
        dataclasses.replace(run, names=names_now), is_new, origin, notes * bool(len(lost))
    )


def _equal_items(run: Run, values: np.ndarray) -> np.ndarray:
    """For each of `values`, an item with that vector or -1. No item is given twice."""
    rows, of_item = equal_rows(run.model.encoded.values, values), run.model.rows.of_item
    order = np.argsort(rows, kind="stable")
    rank = np.empty(len(rows), np.int64)
    rank[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    by_row, counts = np.argsort(of_item, kind="stable"), run.model.rows.counts
    is_left = (rows >= 0) & (rank < counts[rows])
    places = np.where(is_left, (np.cumsum(counts) - counts)[rows] + rank, 0)
    return np.where(is_left, by_row[places], -1)


def _numbered_on(names: Sequence[str], count: int) -> Sequence[str]:
    if isinstance(names, RowNumbers):
        return RowNumbers(len(names) + count)
    start = max((int(name) + 1 for name in names if name.isdecimal()), default=len(names))
    return [*names, *map(str, range(start, start + count))]


def _plain(root: Path, name: str) -> str:
    return os.path.normpath(root / name)


def _free(name: str, taken: set[str]) -> str:
    found, number = name, 1
    while found in taken:
        found = f"{name} ({(number := number + 1)})"
    taken.add(found)
    return found
