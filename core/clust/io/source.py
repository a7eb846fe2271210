"""Where a run's items came from, and whether they are still the same."""

from __future__ import annotations

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.items import Files, Items
from clust.errors import InputError, UnreadableItemError
from clust.inputs.dataset import Dataset, RowNumbers
from clust.inputs.reading import read_input
from clust.inputs.tables.files import parquet_parts
from clust.io.run import Run


def fingerprints(path: Path | None, items: Items) -> np.ndarray | None:
    """64 bits for each of `Files`, or else for the one file that holds the items."""
    if path is None:
        return None
    digests = items.digests() if isinstance(items, Files) else [_file_digest(path)]
    return np.array([_fingerprint(digest) for digest in digests], np.uint64)


def is_unchanged(run: Run, items: Items, row: int) -> bool:
    """Whether this item of `find_input` is still the one that was clustered."""
    if run.fingerprints is None or not isinstance(items, Files):
        # Other inputs are checked as a whole, but the sample can differ between releases.
        return getattr(items, "names", run.names)[row] == run.names[row]
    try:
        return _fingerprint(items.digest(row)) == int(run.fingerprints[row])
    except UnreadableItemError:
        return False


def find_input(run: Run, moved: str | None = None) -> Dataset:
    """The run's items, from where they were or from `moved`. Check each with `is_unchanged`."""
    has_names = not isinstance(run.names, RowNumbers)
    if run.input_path is None or run.fingerprints is None:
        if not has_names or run.input_kind != "images":
            raise InputError("This run was made from data in memory, so it knows no input file.")
        from clust.inputs.images.sample import sample_dataset

        return sample_dataset()
    path = run.input_path if moved is None else Path(moved).expanduser().absolute()
    if not path.exists():
        remedy = "" if moved else " If it has moved, say where with --input."
        raise InputError(f"The input {path} does not exist.{remedy}")
    if has_names and issubclass(run.kind, Files):
        files = run.kind(path if path.is_dir() else path.parent, run.names)
        if run.remembered is not None:
            files = files.as_fitted(run.remembered)
        if not any(is_unchanged(run, files, row) for row in range(len(files))):
            raise InputError(
                f"{path} holds none of the run's {files.noun}s unchanged, such as {run.names[0]}. "
                "Give the folder that was clustered with --input."
            )
        return Dataset(files, run.names, path=path)
    if _fingerprint(_file_digest(path)) != int(run.fingerprints[0]):
        raise InputError(
            f"{path} is not the file that was clustered, or has changed since. Give the "
            "original with --input, or label this one with clust predict."
        )
    config = run.model.plan.config
    dataset = read_input(path, prefer=[run.input_kind], **config.reading())
    return _without_skipped(dataset, run)


def read_new(run: Run, source: Any) -> Dataset:
    """New items, read as the run's own were."""
    config = run.model.plan.config
    # Another kind may have come wrapped in a table, and keeps none of its memory.
    fitted = run.remembered if run.input_kind == "table" else {"id": config.id}
    return read_input(source, prefer=[run.input_kind], fitted=fitted)


def _without_skipped(dataset: Dataset, run: Run) -> Dataset:
    """With the items as they were fitted. Some may have been passed over, such as empty texts."""
    items = dataset.items if run.remembered is None else dataset.items.as_fitted(run.remembered)
    if not run.skipped:
        return dataclasses.replace(dataset, items=items)
    skipped = {name for name, _ in run.skipped}
    kept = np.flatnonzero([name not in skipped for name in dataset.names])
    return dataclasses.replace(dataset, items=items.take(kept), names=run.names, kept=kept)


def _fingerprint(digest: bytes | UnreadableItemError) -> int:
    return int.from_bytes(digest[:8]) if isinstance(digest, bytes) else 0


def _file_digest(path: Path) -> bytes:
    if path.is_dir():
        return hashlib.sha256(b"".join(map(_file_digest, parquet_parts(path)))).digest()
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
