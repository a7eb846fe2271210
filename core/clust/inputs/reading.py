"""The one door for every kind of input. Each reader is imported only when it is needed."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clust.api.dataset import Dataset, RowNumbers
from clust.api.items import Items
from clust.errors import InputError
from clust.inputs.arrays import array_items, as_array, read_array_file

__all__ = ["Dataset", "read_input"]

_ARRAY_SUFFIXES = (".npy", ".npz")
_TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".data", ".dat", ".txt"),
    *(".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods"),
)


def read_input(
    source: Any, *, labels: str | None = None, columns: Sequence[str] | None = None
) -> Dataset:
    """Read the items to be clustered.

    Parameters
    ----------
    source
        The path of a folder of pictures, a picture, a table or an array; an array or anything
        like one; a list of pictures, as paths or Pillow images; or a pandas data frame.
    labels
        Where the true labels are: ``folders``, a column or an .npz key. They are never a feature.
    columns
        The columns of a table to use. Without it, the encoder chooses.
    """
    if isinstance(source, str | os.PathLike):
        return _read_path(source, labels, columns)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        from clust.inputs.tables import read_frame

        return read_frame(source, labels, columns)
    _refuse_columns(columns)
    if _is_list_of(source, str | os.PathLike):
        from clust.inputs.folders import read_files

        return read_files(list(source), labels)
    if labels is not None:
        raise InputError(f"An array in memory has no labels {labels!r}.")
    items = _items_in_memory(source)
    return Dataset(items, RowNumbers(len(items)))


def _items_in_memory(source: Any) -> Items:
    if pillow := sys.modules.get("PIL.Image"):
        pictures = [source] if isinstance(source, pillow.Image) else source
        if _is_list_of(pictures, pillow.Image):
            from clust.inputs.images.items import ImageList

            return ImageList(list(pictures))
    return array_items(as_array(source))


def _read_path(
    source: str | os.PathLike[str], labels: str | None, columns: Sequence[str] | None
) -> Dataset:
    path = Path(source).expanduser().absolute()
    try:
        if not os.fspath(source) or not path.exists():
            raise InputError(f"The input {os.fspath(source)!r} does not exist.")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is a pipe or a device. Save its content as a file first.")
        if path.is_file() and path.suffix.lower() in _TABLE_SUFFIXES:
            from clust.inputs.tables import read_table

            return read_table(path, labels, columns)
        _refuse_columns(columns)
        if path.is_file() and path.suffix.lower() in _ARRAY_SUFFIXES:
            return read_array_file(path, labels)
        return _read_pictures(path, labels)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


def _read_pictures(path: Path, labels: str | None) -> Dataset:
    from clust.inputs.folders import is_picture, read_files, read_folder

    if path.is_dir():
        return read_folder(path, labels)
    if is_picture(path):
        return dataclasses.replace(read_files([path], labels), path=path)
    raise InputError(
        f"{path.name} is not a kind of file that can be read. Give a folder of pictures, a table "
        f"({', '.join(_TABLE_SUFFIXES)}) or an array ({', '.join(_ARRAY_SUFFIXES)})."
    )


def _is_list_of(source: Any, kind: Any) -> bool:
    is_flat = isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1
    if not is_flat or hasattr(source, "toarray"):
        return False
    return len(source) > 0 and all(isinstance(entry, kind) for entry in source)


def _refuse_columns(columns: Sequence[str] | None) -> None:
    if columns is not None:
        raise InputError("Columns can be chosen only in a table or a data frame.")
