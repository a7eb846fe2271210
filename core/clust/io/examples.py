"""Reads ``--examples``: a few items, each with the name of the group that the user wants."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.items import Files
from clust.corrections.clusters import checked_name, name_key
from clust.engine.config import Config
from clust.errors import InputError
from clust.inputs.dataset import Dataset
from clust.inputs.folders import folder_labels, read_folder
from clust.inputs.tables.files import table_format
from clust.inputs.tables.roles import find_column
from clust.io.assignments import ItemFinder, read_pairs, refuse_index_labels
from clust.io.source import fingerprints

MOST_GROUPS = 1000
_FOLDERS = "folders"


@dataclass(frozen=True, eq=False)
class Examples:
    names: list[str]
    #: For each item of the input, its group's position in `names`, or -1.
    groups: np.ndarray
    #: The files of a folder of examples that the input lacks, and the group of each.
    outside: Dataset | None = None
    outside_groups: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))


def column_aside(config: Config, source: Any, examples: Any) -> Config:
    """A column of examples is no feature."""
    pandas = sys.modules.get("pandas")
    is_table = (pandas and isinstance(source, pandas.DataFrame)) or (
        isinstance(source, str | os.PathLike) and table_format(Path(source).expanduser())
    )
    if not (is_table and _may_be_column(examples)):
        return config
    return dataclasses.replace(config, exclude=(*(config.exclude or ()), examples))


def read_examples(spec: Any, dataset: Dataset) -> Examples:
    """From ``folders``, a folder, a table, a column, a mapping, or a name for each item."""
    if isinstance(spec, Mapping):
        pairs = [
            pair
            for key, value in spec.items()
            for pair in ([(item, key) for item in value] if _is_many(value) else [(key, value)])
        ]
        refuse_index_labels([item for item, _ in pairs], dataset.items, dataset.names)
        return _of_pairs(pairs, dataset)
    if not isinstance(spec, str | os.PathLike):
        if (cells := np.asarray(spec, object)).shape != (len(dataset.names),):
            raise InputError(
                f"examples has shape {cells.shape}, but there are {len(dataset.names)} items. Give "
                "a name or None for each, or a dict from items to names."
            )
        return Examples(*_numbered(cells))
    path = Path(spec).expanduser()
    if _may_be_column(spec) and (frame := dataset.original) is not None:
        columns = {str(title).strip(): cells for title, cells in frame.items()}
        return Examples(*_numbered(columns[find_column(str(spec), columns)].to_numpy(object)))
    if path.is_file():
        finder = ItemFinder(dataset.names, dataset.path)
        return _of_pairs(read_pairs(path, finder, [("item", "name")])[1], dataset)
    if spec != _FOLDERS and not (os.fspath(spec) and path.is_dir()):
        raise InputError(
            f"The examples {os.fspath(spec)!r} do not exist. Give a folder of sub-folders, "
            f"'{_FOLDERS}' for the input's own, a table's column, or a CSV file of item,name."
        )
    if not isinstance(dataset.items, Files):
        raise InputError(
            f"Folders can hold examples only of items that are files, unlike these "
            f"{dataset.items.noun}s. Give a CSV file of item,name."
        )
    if spec == _FOLDERS:
        return Examples(*_numbered(_sub_folders(dataset, "The input")))
    return _of_folder(path.absolute(), dataset, dataset.items)


def _may_be_column(spec: Any) -> bool:
    return isinstance(spec, str) and not Path(spec).expanduser().is_file()


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _sub_folders(files: Dataset, place: str) -> np.ndarray:
    if not any("/" in name for name in files.names):
        raise InputError(f"{place} needs a sub-folder of examples for each group, and has none.")
    codes, names = folder_labels(list(files.names), _FOLDERS)
    return np.array([*names, None], object)[codes]


def _of_folder(path: Path, dataset: Dataset, items: Files) -> Examples:
    """Its files are known by their content, so they may be copies or links, under any name."""
    shown = read_folder(path, [type(items)], None)
    if (remembered := items.remember()) is not None:
        shown = dataclasses.replace(shown, items=shown.items.as_fitted(remembered))
    names, groups = _numbered(_sub_folders(shown, str(path)))
    places = defaultdict(list)
    for at, mark in enumerate(np.asarray(fingerprints(path, items)).tolist()):
        places[mark].append(at)
    places.pop(0, None)  # Of the files that cannot be read.
    matches = [places[mark] for mark in np.asarray(fingerprints(path, shown.items)).tolist()]
    inside = [(at, group) for own, group in zip(matches, groups, strict=True) for at in own]
    rest = np.flatnonzero([not own for own in matches] & (groups >= 0))
    outside = Dataset(shown.items.take(rest), [shown.names[at] for at in rest.tolist()])
    return Examples(
        names, _spread(inside, names, dataset), outside if len(rest) else None, groups[rest]
    )


def _of_pairs(pairs: list[tuple[Any, Any]], dataset: Dataset) -> Examples:
    names, groups = _numbered(np.array([name for _, name in pairs], object))
    items = ItemFinder(dataset.names, dataset.path).find(str(item) for item, _ in pairs)
    return Examples(names, _spread(zip(items, groups, strict=True), names, dataset))


def _spread(pairs: Iterable[tuple[int, int]], names: list[str], dataset: Dataset) -> np.ndarray:
    groups = np.full(len(dataset.names), -1)
    for at, group in pairs:
        if group >= 0 and groups[at] not in (-1, group):
            raise InputError(
                f"{dataset.names[at]} is an example of both {names[groups[at]]} and {names[group]}."
            )
        groups[at] = max(groups[at], group)
    return groups


def _numbered(cells: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names as first spelt, and each cell's position among them, or -1 for a blank."""
    import pandas as pd

    from clust.inputs.tables.cells import GAPS

    codes, values = pd.factorize(cells)
    texts = [checked_name(f"{v:.15g}" if isinstance(v, float) else str(v)) for v in values]
    # As in scikit-learn's semi-supervised methods, -1 stands for no label.
    keys = [None if (key := name_key(text)) in (*GAPS, "-1") else key for text in texts]
    groups, known = pd.factorize(np.array([*keys, None], object))
    if not 0 < len(known) <= MOST_GROUPS:
        raise InputError(f"The examples must name 1 to {MOST_GROUPS:,} groups, not {len(known):,}.")
    return [texts[keys.index(key)] for key in known], groups[codes]
