"""Where a run's items came from, and whether they are still the same."""

from __future__ import annotations

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.dataset import Dataset, RowNumbers
from clust.api.items import Images, Items, Table, UnreadableImageError, Vectors
from clust.errors import InputError
from clust.inputs.reading import read_input
from clust.io.run import Run
from clust.threads import map_blocks


def watched(dataset: Dataset) -> Dataset:
    """`dataset`, with picture files that remember their previews and digests."""
    if isinstance(dataset.items, Images):
        from clust.inputs.images.items import ImageFiles
        from clust.inputs.images.previews import SeenFiles

        if type(files := dataset.items) is ImageFiles:
            return dataclasses.replace(dataset, items=SeenFiles(files.root, files.names))
    return dataset


def fingerprints(path: Path | None, items: Items) -> np.ndarray | None:
    """64 bits for each picture file, or for the one file of a table or an array."""
    if path is None:
        return None
    if isinstance(items, Images) and not isinstance(items.names, RowNumbers):
        return _picture_marks(items)
    return np.array([_file_mark(path)], np.uint64)


def content_marks(items: Items) -> list[Any]:
    """Equal for equal items, wherever they came from."""
    if isinstance(items, Table):
        from pandas.util import hash_pandas_object

        frame = items.frame
        return [list(frame.dtypes.items()), hash_pandas_object(frame, index=False).to_numpy()]
    return [items.values if isinstance(items, Vectors) else _picture_marks(items)]


def is_unchanged(run: Run, images: Images, row: int) -> bool:
    """Whether this picture of `find_input` is still the one that was clustered."""
    if run.fingerprints is None or isinstance(run.names, RowNumbers):
        return True
    return 0 != _picture_mark(images, row) == int(run.fingerprints[row])


def find_input(run: Run, moved: str | None = None) -> Dataset:
    """The run's items, from where they were or from `moved`. Check pictures with `is_unchanged`."""
    has_names = not isinstance(run.names, RowNumbers)
    if run.input_path is None or run.fingerprints is None:
        if not has_names:
            raise InputError("This run was made from data in memory, so it knows no input file.")
        from clust.inputs.images.sample import sample_dataset

        return sample_dataset()
    path = run.input_path if moved is None else Path(moved).expanduser().absolute()
    if not path.exists():
        remedy = "" if moved else " If it has moved, say where with --input."
        raise InputError(f"The input {path} does not exist.{remedy}")
    if has_names:
        return _picture_files(run, path)
    if _file_mark(path) != int(run.fingerprints[0]):
        raise InputError(
            f"{path} is not the file that was clustered, or has changed since. Give the "
            "original with --input, or label this one with clust predict."
        )
    config = run.model.plan.config
    return read_input(path, labels=config.labels, columns=config.columns)


def _picture_files(run: Run, path: Path) -> Dataset:
    from clust.inputs.images.previews import SeenFiles

    files = SeenFiles(path if path.is_dir() else path.parent, run.names)
    if not any(is_unchanged(run, files, row) for row in range(len(files))):
        raise InputError(
            f"{path} holds none of the run's pictures unchanged, such as {run.names[0]}. "
            "Give the folder that was clustered with --input."
        )
    return Dataset(files, run.names, path=path)


def _picture_marks(images: Any) -> np.ndarray:
    blocks = map_blocks(
        lambda start, stop: [_picture_mark(images, row) for row in range(start, stop)],
        len(images),
        64,
    )
    return np.array([mark for block in blocks for mark in block], np.uint64)


def _picture_mark(images: Images, row: int) -> int:
    from clust.inputs.images.previews import last_digest

    try:
        return int.from_bytes(last_digest(images, row)[:8])
    except UnreadableImageError:
        return 0


def _file_mark(path: Path) -> int:
    if not path.is_file():
        return 0
    with path.open("rb") as file:
        return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8])
