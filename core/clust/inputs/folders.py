"""Finds the items in a folder or a list of paths, for any kind that has a file for each."""

from __future__ import annotations

import json
import os
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clust.api.items import Files
from clust.errors import InputError, UnreadableItemError, listed
from clust.inputs.dataset import Dataset, label_codes

#: What marks a run folder or an export, and the only visible entry of an unfinished run.
RECORD, WORKSPACE = "run.json", "checkpoints"
_CLUTTER = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "__pycache__"),
    *("@eadir", "#recycle", "$recycle.bin", "system volume information", "lost+found"),
}
#: The first kind with this share of the commonest kind's files wins.
_LEAST_SHARE = 1 / 3


def read_folder(root: Path, kinds: Sequence[type[Files]], labels: str | None) -> Dataset:
    """The files of one of `kinds` under `root`, in the order of the relative paths."""
    listing = _Listing(root)
    kind, names, refused = _main_kind(root, sorted(listing.files), kinds)
    skipped, notes = sorted(listing.skipped + refused), []
    others = set(listing.files).difference(names, dict(refused))
    if others:
        suffixes = Counter(Path(name).suffix.lower() for name in sorted(others))
        counts = [f"{n} {ending or 'without an extension'}" for ending, n in suffixes.most_common()]
        notes.append(f"Files that are not {kind.noun}s were left out: {listed(counts, 5)}.")
    if listing.runs:
        notes.append(f"Run folders were left out: {listed(sorted(listing.runs), 3)}.")
    if not names:
        wanted = " or ".join(f"{kind.noun}s ({', '.join(kind.suffixes)})" for kind in kinds)
        found = [f"{item}: {reason}." for item, reason in skipped[:1]] + notes
        raise InputError(" ".join([f"{root} holds no {wanted}.", *found]))
    names, more = kind.listed(root, names)
    notes += more
    return Dataset(kind(root, names), names, *folder_labels(names, labels), skipped, notes, root)


def read_files(
    paths: Sequence[str | os.PathLike[str]], kinds: Sequence[type[Files]], labels: str | None
) -> Dataset:
    """The given files, in the given order, named from the deepest folder that holds them all."""
    files = [Path(path).expanduser().absolute() for path in paths]
    if absent := next((file for file in files if not os.path.lexists(file)), None):
        raise InputError(f"A list of text is read as paths of files, but {absent} is missing.")
    if folder := next((file for file in files if file.is_dir()), None):
        raise InputError(
            f"A list of text is read as paths of files, but {folder} is a folder. Give one "
            "folder that holds them all, or list the files."
        )
    root = Path(os.path.commonpath([file.parent for file in files]))
    names = [file.relative_to(root).as_posix() for file in files]
    kind = _main_kind(root, names, kinds)[0]
    names, notes = kind.listed(root, names)
    return Dataset(kind(root, names), names, *folder_labels(names, labels), [], notes, root)


def are_paths(
    entries: Sequence[str | os.PathLike[str]], kinds: Sequence[type[Files]], expects_text: bool
) -> bool:
    """Whether a list names files, some of which may be missing, rather than holding texts."""
    texts = [entry for entry in entries if isinstance(entry, str)]
    suffixes = tuple(suffix for kind in kinds for suffix in kind.suffixes)
    sample = texts[:: -(-len(texts) // 100) or 1]

    def is_path(text: str) -> bool:
        is_named, exists = text.lower().endswith(suffixes), os.path.lexists(text)
        # A message may end in a file's name, or be the name of some folder.
        return is_named and (exists or " " not in text) if expects_text else is_named or exists

    return len(texts) < len(entries) or 2 * sum(map(is_path, sample)) >= len(sample)


def claimed(
    root: Path, files: Sequence[str], kind: type[Files]
) -> tuple[list[str], list[tuple[str, str]]]:
    """Those of `files` that are of this kind, and those that it refuses, with the reason."""
    names, refused = [], []
    for name in files:
        try:
            names += [name] * kind.claims(root / name)
        except UnreadableItemError as error:
            refused.append((name, str(error)))
    return names, refused


def _main_kind(
    root: Path, files: Sequence[str], kinds: Sequence[type[Files]]
) -> tuple[type[Files], list[str], list[tuple[str, str]]]:
    found = [(kind, *claimed(root, files, kind)) for kind in kinds]
    leading = {_stem(name) for kind, names, _ in found if not kind.accompanies for name in names}
    counts = [
        sum(not (kind.accompanies and _accompanies(name, leading)) for name in names)
        for kind, names, _ in found
    ]
    least = _LEAST_SHARE * max(counts)
    return next(each for each, count in zip(found, counts, strict=True) if count >= least)


def _stem(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0].casefold()


def _accompanies(name: str, stems: set[str]) -> bool:
    """As ``rose.txt``, ``rose.jpg.txt`` and ``rose_licence.md`` do ``rose.jpg``, in any folder."""
    file = name.rpartition("/")[2].casefold()
    return any(file[:at] in stems for at, mark in enumerate(file) if mark in "._- ")


def folder_labels(names: list[str], labels: str | None) -> tuple[np.ndarray | None, list[str]]:
    """Each file's folder, at the first level where the files' folders differ."""
    if labels is None:
        return None, []
    if labels != "folders":
        raise InputError(f"Files take their labels from 'folders', not from {labels!r}.")
    folders = [name.split("/")[:-1] for name in names]
    if not any(folders):
        raise InputError("Labels from 'folders' need a subfolder per class, and there are none.")
    shared = Path(os.path.commonpath(["/".join(folder) for folder in folders if folder]))
    level = min(len(shared.parts), max(map(len, folders)) - 1)
    classes = np.array([folder[level] if len(folder) > level else "" for folder in folders])
    return label_codes(classes, classes == "")


def is_record(path: Path) -> bool:
    """Whether this is the record of a run or an export, and not another program's file."""
    try:
        return path.is_file() and "clust-framework" in json.loads(path.read_bytes())["versions"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


class _Listing:
    """One walk over a folder. Links are followed last, so a file keeps its real path."""

    def __init__(self, root: Path) -> None:
        self.files: list[str] = []
        self.skipped: list[tuple[str, str]] = []
        self.runs: list[str] = []
        self._root = root
        self._folders = deque([""])
        seen = set(root.resolve().parents)
        while self._folders:
            folder = self._folders.popleft()
            if (real := (root / folder).resolve()) in seen:
                self.skipped.append((folder, "a link that loops or repeats a folder"))
                continue
            seen.add(real)
            try:
                self._visit(folder)
            except OSError as error:
                self.skipped.append((folder or ".", f"cannot be opened: {error.strerror}"))

    def _visit(self, folder: str) -> None:
        with os.scandir(self._root / folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        entries = [e for e in entries if e.name[0] != "." and e.name.lower() not in _CLUTTER]
        is_unfinished = folder.endswith(".partial") and all(e.name == WORKSPACE for e in entries)
        if folder and (is_unfinished or is_record(self._root / folder / RECORD)):
            self.runs += [folder] * bool(entries)  # An empty one is this very run's.
            return
        for entry in entries:
            self._add(entry, f"{folder}/{entry.name}" if folder else entry.name)

    def _add(self, entry: os.DirEntry[str], name: str) -> None:
        if entry.is_symlink() and not Path(entry).exists():
            self.skipped.append((name, "a broken link"))
        elif entry.is_dir():
            (self._folders.append if entry.is_symlink() else self._folders.appendleft)(name)
        elif entry.is_file():
            self.files.append(name)
        else:
            self.skipped.append((name, "not a regular file"))
