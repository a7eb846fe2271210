"""Where a run's items came from, and whether they are still the same."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from clust.api.items import Files, Items, LazyItems
from clust.corrections.batches import Origin
from clust.errors import InputError, UnreadableItemError
from clust.escaping import counted
from clust.inputs.dataset import Dataset, RowNumbers
from clust.inputs.reading import read_input
from clust.inputs.tables.files import parquet_parts
from clust.io.run import Run

if TYPE_CHECKING:
    import pandas as pd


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


def has_file_each(run: Run) -> bool:
    """Arrays of pictures are of the same kind as their files, but share one fingerprint."""
    has_names = not isinstance(run.names, RowNumbers) and run.fingerprints is not None
    return has_names and issubclass(run.kind, Files)


def find_input(run: Run, moved: str | None = None) -> Dataset:
    """The run's items, from where they were or from `moved`. Check each with `is_unchanged`."""
    dataset, present = find_present(run, moved)
    if lost := len(run.names) - len(present):
        raise InputError(f"{dataset.path} no longer holds {counted(lost, 'row')} of the run.")
    return dataset


def find_present(run: Run, moved: str | None = None) -> tuple[Dataset, np.ndarray]:
    """The same without the rows that an updated file has lost, and the positions of the rest."""
    everything = np.arange(len(run.names))
    if run.input_path is None or run.fingerprints is None:
        if run.items is not None:
            return Dataset(run.items, run.names), everything
        if isinstance(run.names, RowNumbers) or run.input_kind != "images" or run.batches:
            raise InputError("This run was made from data in memory, so it knows no input file.")
        from clust.inputs.images.sample import sample_dataset

        return sample_dataset(), everything
    path = run.input_path if moved is None else Path(moved).expanduser().absolute()
    if not has_file_each(run):
        return _find_rows(run, path, moved is not None)
    _check_exists(path, moved is not None)
    files = file_places(run, path)
    if not any(is_unchanged(run, files, row) for row in range(len(files))):
        raise InputError(
            f"{path} holds none of the run's {files.noun}s unchanged, such as {run.names[0]}. "
            "Give the folder that was clustered with --input."
        )
    return Dataset(files, run.names, path=path), everything


def file_places(run: Run, path: Path | None = None) -> Files:
    """The files of a run that `has_file_each`, with its input at `path`. None need exist."""
    assert run.input_path
    assert issubclass(run.kind, Files)
    path = path or run.input_path
    root, names = path.parent if path.is_file() else path, list(run.names)
    for origin in (batch.origin for batch in run.batches):
        folder = _moved_along(Path(str(origin.path)), run.input_path, path)
        for at, entry in zip(origin.items.tolist(), origin.entries, strict=True):
            names[at] = (folder / entry).as_posix()
    files = run.kind(root, names)
    return files if run.remembered is None else files.as_fitted(run.remembered)


def owners(run: Run) -> tuple[list[Origin], np.ndarray, np.ndarray]:
    """The files that a run's rows came from; for each item, which holds it, and in which row.

    In the first, the run's input, rows are counted without those that were skipped.
    """
    owner, entry = np.zeros(len(run.names), np.int64), np.arange(len(run.names))
    path = os.path.normpath(run.input_path) if run.input_path else None
    mark = 0 if run.fingerprints is None else int(run.fingerprints[0])
    origins = [Origin(path, mark, entry[:0], []), *(batch.origin for batch in run.batches)]
    for number, origin in enumerate(origins[1:], 1):
        owner[origin.items], entry[origin.items] = number, origin.entries
    return origins, owner, entry


def _find_rows(run: Run, path: Path, is_moved: bool) -> tuple[Dataset, np.ndarray]:
    assert run.input_path
    origins, owner, entry = owners(run)
    parts, positions = [], []
    for number in np.unique(owner[entry >= 0]).tolist():
        if (origin := origins[number]).path is None:
            raise InputError("Some items were added from memory, so the run knows no file of them.")
        is_input = origin.path == origins[0].path
        file = path if is_input else _moved_along(Path(origin.path), run.input_path, path)
        _check_exists(file, is_moved or not is_input)
        if file_fingerprint(file) != origin.fingerprint:
            raise InputError(
                f"{file} is not the file that was clustered, or has changed since. Give the "
                "original with --input, or add its new rows with clust update."
            )
        positions.append(own := np.flatnonzero((owner == number) & (entry >= 0)))
        if number:
            parts.append(_part(read_new(run, file), run, entry[own]))
        else:
            reading = run.model.plan.config.reading()
            whole = read_input(file, prefer=[run.input_kind], **reading)
            skipped = {name for name, _ in run.skipped}
            names = whole.names if skipped else ()
            kept = np.delete(
                np.arange(len(whole.names)), [n for n, x in enumerate(names) if x in skipped]
            )
            parts.append(_part(whole, run, kept[own]))
    dataset, present = _together(parts, np.concatenate(positions), run)
    if isinstance(dataset.items, LazyItems) and run.batches:
        # After an update, a row's number in its file is not its name in the run.
        dataset.items.names = [run.names[at] for at in present.tolist()]
    return dataset, present


def _part(dataset: Dataset, run: Run, rows: np.ndarray) -> Dataset:
    """With the items as they were fitted. Some may have been passed over, such as empty texts."""
    items = dataset.items if run.remembered is None else dataset.items.as_fitted(run.remembered)
    if np.array_equal(rows, np.arange(len(items))):
        return dataclasses.replace(dataset, items=items)
    return dataclasses.replace(dataset, items=items.take(rows), kept=rows)


def _together(parts: list[Dataset], positions: np.ndarray, run: Run) -> tuple[Dataset, np.ndarray]:
    if len(parts) == 1:
        return dataclasses.replace(parts[0], names=run.names), positions

    def original() -> pd.DataFrame:
        import pandas as pd

        frames = [cast("pd.DataFrame", part.original) for part in parts]
        taken = (
            f if p.kept is None else f.iloc[p.kept] for f, p in zip(frames, parts, strict=True)
        )
        return pd.concat(taken).iloc[order].reset_index(drop=True)

    items, order = reduce(lambda a, b: a.joined(b), (p.items for p in parts)), np.argsort(positions)
    if (np.diff(order) < 0).any():
        items = items.take(order)
    is_table = all(part.load_original for part in parts)
    dataset = Dataset(
        items, run.names, path=parts[0].path, load_original=original if is_table else None
    )
    return dataset, positions[order]


def _moved_along(place: Path, was: Path, now: Path) -> Path:
    """Where `place` is, if it is gone and went with the input."""
    if not place.is_absolute() or place.exists() or was == now:
        return place
    return Path(os.path.normpath(now / os.path.relpath(place, was)))


def _check_exists(path: Path, is_named: bool) -> None:
    if not path.exists():
        remedy = "" if is_named else " If it has moved, say where with --input."
        raise InputError(f"The input {path} does not exist.{remedy}")


def read_new(run: Run, source: Any) -> Dataset:
    """New items, read as the run's own were."""
    # Another kind may have come wrapped in a table, and then has its memory.
    is_table = isinstance(run.remembered, dict) and "columns" in run.remembered
    fitted = run.remembered if is_table else None
    prefer = [run.input_kind, *run.model.plan.encoder.component.accepts]
    return read_input(source, prefer=prefer, fitted=fitted)


def file_fingerprint(path: Path) -> int:
    return _fingerprint(_file_digest(path))


def _fingerprint(digest: bytes | UnreadableItemError) -> int:
    return int.from_bytes(digest[:8]) if isinstance(digest, bytes) else 0


def _file_digest(path: Path) -> bytes:
    if path.is_dir():
        return hashlib.sha256(b"".join(map(_file_digest, parquet_parts(path)))).digest()
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
