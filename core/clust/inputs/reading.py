"""The one door for every kind of input. Each reader is imported only when it is needed."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from clust.api.items import Files, Items
from clust.api.registry import installed
from clust.errors import InputError
from clust.inputs import array_files
from clust.inputs.arrays import array_dataset, array_items, as_array, read_array_file
from clust.inputs.dataset import Dataset, RowNumbers
from clust.inputs.folders import are_paths, claimed, read_files, read_folder
from clust.inputs.tables import files as table_files
from clust.inputs.tables.roles import ColumnRoles, ColumnType

if TYPE_CHECKING:
    import pandas as pd


def read_input(
    source: Any,
    *,
    labels: str | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    id: str | None = None,
    column: Mapping[str, str | Sequence[str]] | None = None,
    prefer: Collection[str] = (),
    fitted: Mapping[str, Any] | None = None,
) -> Dataset:
    """Read the items to be clustered.

    Parameters
    ----------
    source
        The path of a folder, a table, an array or one item; an array or anything like one; a list
        of paths, texts or Pillow images; a data frame or dicts; or whatever a plugin's kind reads.
    labels
        Where the true labels are: ``folders``, a column or an .npz key. They are never a feature.
    columns
        The columns of a table to use. Without it, the encoder chooses.
    exclude, id, column
        A table's columns that are only profiled; the one that names its rows; declared types.
    prefer
        The kinds to look for, in a folder or a table that may hold several.
    fitted
        For new rows, `Table.remember` of the fitted ones, so that they are read alike.
    """
    types = {name: ColumnType.parse(name, texts) for name, texts in (column or {}).items()}
    roles = ColumnRoles(labels, columns, exclude or (), id, types, fitted or {})
    if isinstance(source, str | os.PathLike):
        return _read_path(source, roles, prefer)
    if (frame := _as_frame(source, roles, prefer)) is not None:
        from clust.inputs.tables.reading import read_frame

        return _as_its_kind(read_frame(frame, roles), prefer)
    _refuse_columns(roles)
    is_strings = _is_list_of(source, str | os.PathLike)
    if is_strings and are_paths(list(source), _file_kinds(()), "text" in prefer):
        return read_files(list(source), _file_kinds(prefer), labels)
    items = _items_in_memory(source, prefer)
    dataset = array_dataset(source) if items is None else Dataset(items, ())
    return dataclasses.replace(_unlabelled(dataset.items, labels), notes=dataset.notes)


def _as_frame(source: Any, roles: ColumnRoles, prefer: Collection[str]) -> pd.DataFrame | None:
    """Named columns, however Python holds them."""
    if pandas := sys.modules.get("pandas"):
        if isinstance(source, pandas.DataFrame):
            return source
        if isinstance(source, pandas.Series):
            fitted = set(roles.readings)
            if fitted - {str(source.name or 0)} and fitted & set(map(str, source.index)):
                source = source.to_dict()  # One row, as `iloc` gives it.
            elif source.dtype.kind in "iuf" and next(iter(prefer), "table") == "table":
                return source.to_frame()
    if hasattr(source, "to_pandas") and hasattr(source, "columns"):
        return source.to_pandas()
    is_records = isinstance(source, Mapping) or _is_list_of(source, Mapping)
    if not is_records or hasattr(source, "toarray") or _from_plugins(source, prefer) is not None:
        return None
    import pandas as pd

    if isinstance(source, Mapping) and not all(map(pd.api.types.is_list_like, source.values())):
        if not roles.fitted:
            raise InputError("A dict must hold a list for each column. Give its values as a list.")
        source = [source]
    try:
        return pd.DataFrame(dict(source) if isinstance(source, Mapping) else list(source))
    except (TypeError, ValueError) as error:
        raise InputError(f"The dict does not hold the columns of a table: {error}.") from None


def _items_in_memory(source: Any, prefer: Collection[str]) -> Items | None:
    if isinstance(source, Items):
        return source
    if isinstance(source, np.ndarray) and source.dtype.kind in "biuf":
        return array_items(as_array(source))
    if pillow := sys.modules.get("PIL.Image"):
        pictures = [source] if isinstance(source, pillow.Image) else source
        if _is_list_of(pictures, pillow.Image):
            from clust.inputs.images.in_memory import ImageList

            return ImageList(list(pictures))
    return _from_plugins(source, prefer)


def _read_path(
    source: str | os.PathLike[str], roles: ColumnRoles, prefer: Collection[str]
) -> Dataset:
    path, labels = Path(source).expanduser().absolute(), roles.labels
    try:
        if not os.fspath(source) or not path.exists():
            hint = " A string is a path: give texts as a list." * ("text" in prefer)
            raise InputError(f"The input {os.fspath(source)!r} does not exist.{hint}")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is a pipe or a device. Save its content as a file first.")
        is_plain = labels is None and not roles.names_columns
        if path.suffix.lower() == ".txt" and path.is_file() and is_plain:
            # It may be one document, a text on each line, or a table.
            wanted = next(iter(prefer), None)
            if kinds := [kind for kind in _file_kinds(()) if kind.kind == wanted]:
                return _read_other_file(path, labels, kinds)
            if wanted != "table" and (items := _from_plugins(path, prefer)):
                return dataclasses.replace(_unlabelled(items, labels), path=path)
        if form := table_files.table_format(path):
            from clust.inputs.tables.reading import read_table

            return _as_its_kind(read_table(path, form, roles), prefer)
        _refuse_columns(roles)
        if path.is_dir():
            return read_folder(path, _file_kinds(prefer), labels)
        if path.suffix.lower() in array_files.SUFFIXES:
            return read_array_file(path, labels)
        return dataclasses.replace(_read_other_file(path, labels, _file_kinds(prefer)), path=path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


def _read_other_file(path: Path, labels: str | None, kinds: list[type[Files]]) -> Dataset:
    if any(claimed(path.parent, [path.name], kind)[0] for kind in kinds):
        return read_files([path], kinds, labels)
    if (items := _from_plugins(path, ())) is not None:
        return _unlabelled(items, labels)
    raise InputError(
        f"{path.name} is not a kind of file that can be read. Give a folder of "
        f"{' or '.join(f'{kind.noun}s' for kind in kinds)}, a table "
        f"({', '.join(table_files.SUFFIXES)}) or an array ({', '.join(array_files.SUFFIXES)})."
    )


def _file_kinds(prefer: Collection[str]) -> list[type[Files]]:
    kinds = [kind for kind in installed().input_kinds() if issubclass(kind, Files)]
    kinds.sort(key=lambda kind: kind.accompanies)
    return [kind for kind in kinds if kind.kind in prefer] or kinds


def _from_plugins(source: Any, prefer: Collection[str]) -> Items | None:
    kinds = sorted(installed().input_kinds(), key=lambda kind: kind.kind not in prefer)
    offers = (kind.from_source(source) for kind in kinds)
    return next((items for items in offers if items is not None), None)


def _as_its_kind(dataset: Dataset, prefer: Collection[str]) -> Dataset:
    """A table may be the wrapping of another kind, such as a column of texts."""
    for kind in installed().input_kinds():
        if prefer and kind.kind not in prefer:
            continue
        if (items := kind.from_table(dataset.items, bool(prefer))) is not None:
            return dataclasses.replace(dataset, items=items)
    return dataset


def _unlabelled(items: Items, labels: str | None) -> Dataset:
    if labels is not None:
        raise InputError(f"These {items.noun}s come with no labels {labels!r}.")
    if not len(items):
        raise InputError(f"The input holds no {items.noun}s.")
    return Dataset(items, RowNumbers(len(items)))


def _is_list_of(source: Any, kind: Any) -> bool:
    is_flat = isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1
    if not is_flat or hasattr(source, "toarray"):
        return False
    return len(source) > 0 and all(isinstance(entry, kind) for entry in source)


def _refuse_columns(roles: ColumnRoles) -> None:
    if roles.names_columns:
        raise InputError("Columns can be chosen only in a table or a data frame.")
