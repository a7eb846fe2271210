"""Finds the pictures in a folder or a list of paths."""

from __future__ import annotations

import os
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clust.api.dataset import Dataset, label_codes
from clust.api.items import UnreadableImageError
from clust.errors import InputError
from clust.inputs.images.decoding import FORMATS, SIGNATURE_BYTES, decoder_name
from clust.inputs.images.items import ImageFiles, open_regular
from clust.io.run import RECORD, WORKSPACE, is_record

_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".heic", ".heif", ".hif", ".avif"),
}
# Camera raw files begin like TIFF, but decode to a thumbnail or to sensor noise.
_UNSUPPORTED_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"),
    *(".dcm", ".exr", ".ico", ".jp2", ".jxl", ".pbm", ".pgm", ".ppm", ".psd", ".svg", ".tga"),
}
_CLUTTER = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "__pycache__"),
    *("@eadir", "#recycle", "$recycle.bin", "system volume information", "lost+found"),
}


def is_picture(path: Path) -> bool:
    """Whether the file is named as a supported picture, or begins like one."""
    if (suffix := path.suffix.lower()) in _SUFFIXES | _UNSUPPORTED_SUFFIXES:
        return suffix in _SUFFIXES
    try:
        with open_regular(path) as file:
            return decoder_name(file.read(SIGNATURE_BYTES)) is not None
    except UnreadableImageError:
        return False


def read_folder(root: Path, labels: str | None) -> Dataset:
    """Every picture under `root`, in the order of the relative paths."""
    listing = _Listing(root)
    skipped, notes = sorted(listing.skipped), listing.notes()
    if not listing.names:
        found = [f"{item}: {reason}." for item, reason in skipped[:1]] + notes
        raise InputError(" ".join([f"{root} holds no {FORMATS} pictures.", *found]))
    names = sorted(listing.names)
    truth, classes = _folder_labels(names, labels)
    return Dataset(ImageFiles(root, names), names, truth, classes, skipped, notes, root)


def read_files(paths: Sequence[str | os.PathLike[str]], labels: str | None) -> Dataset:
    """The given pictures, in the given order, named from the deepest folder that holds them all."""
    files = [Path(path).expanduser().absolute() for path in paths]
    if absent := next((file for file in files if not os.path.lexists(file)), None):
        raise InputError(f"A list of text is read as paths of pictures, but {absent} is missing.")
    if folder := next((file for file in files if file.is_dir()), None):
        raise InputError(
            f"A list of text is read as paths of pictures, but {folder} is a folder. Give one "
            "folder that holds them all, or list the files."
        )
    root = Path(os.path.commonpath([file.parent for file in files]))
    names = [file.relative_to(root).as_posix() for file in files]
    return Dataset(ImageFiles(root, names), names, *_folder_labels(names, labels), path=root)


def _folder_labels(names: list[str], labels: str | None) -> tuple[np.ndarray | None, list[str]]:
    """Each picture's folder, at the first level where the pictures' folders differ."""
    if labels is None:
        return None, []
    if labels != "folders":
        raise InputError(f"Pictures take their labels from 'folders', not from {labels!r}.")
    folders = [name.split("/")[:-1] for name in names]
    if not any(folders):
        raise InputError("Labels from 'folders' need a subfolder per class, and there are none.")
    shared = Path(os.path.commonpath(["/".join(folder) for folder in folders if folder]))
    level = min(len(shared.parts), max(map(len, folders)) - 1)
    classes = np.array([folder[level] if len(folder) > level else "" for folder in folders])
    return label_codes(classes, classes == "")


class _Listing:
    """One walk over a folder. Links are followed last, so a picture keeps its real path."""

    def __init__(self, root: Path) -> None:
        self.names: list[str] = []
        self.skipped: list[tuple[str, str]] = []
        self._others: Counter[str] = Counter()
        self._runs: list[str] = []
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

    def notes(self) -> list[str]:
        notes = []
        if self._others:
            kinds = ", ".join(f"{count} {kind}" for kind, count in self._others.most_common(5))
            more = ", and others" if len(self._others) > 5 else ""
            notes.append(f"Files that are not pictures were left out: {kinds}{more}.")
        if self._runs:
            more = f" and {len(self._runs) - 3} more" if len(self._runs) > 3 else ""
            notes.append(f"Run folders were left out: {', '.join(sorted(self._runs)[:3])}{more}.")
        return notes

    def _visit(self, folder: str) -> None:
        with os.scandir(self._root / folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        entries = [e for e in entries if e.name[0] != "." and e.name.lower() not in _CLUTTER]
        is_unfinished = folder.endswith(".partial") and all(e.name == WORKSPACE for e in entries)
        if folder and (is_unfinished or is_record(self._root / folder / RECORD)):
            self._runs.append(folder)
            return
        for entry in entries:
            self._add(entry, f"{folder}/{entry.name}" if folder else entry.name)

    def _add(self, entry: os.DirEntry[str], name: str) -> None:
        _, dot, ending = entry.name.lower().rpartition(".")
        suffix = dot and dot + ending
        if entry.is_symlink() and not Path(entry).exists():
            self.skipped.append((name, "a broken link"))
        elif entry.is_dir():
            (self._folders.append if entry.is_symlink() else self._folders.appendleft)(name)
        elif not entry.is_file():
            self.skipped.append((name, "not a regular file"))
        elif suffix in _UNSUPPORTED_SUFFIXES:
            self.skipped.append((name, f"{suffix} pictures are not supported"))
        elif suffix in _SUFFIXES or is_picture(Path(entry)):
            self.names.append(name)
        else:
            self._others[suffix or "without an extension"] += 1
