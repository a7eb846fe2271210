"""Reads which item belongs where: from the user's words, a table, or a folder."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from clust.api.items import Items
from clust.corrections.clusters import Clusters, name_key
from clust.corrections.edits import Cluster, Sort
from clust.errors import InputError
from clust.escaping import item_cell, plain_cell
from clust.inputs.dataset import RowNumbers
from clust.inputs.tables.files import table_format
from clust.io.export_folder import ExportFolder
from clust.io.rearranged import rearrangement
from clust.io.run import Run

_WHOLE_NUMBER = re.compile(r"(-?\d+)([.,]0*)?")
#: The header is sought among this many rows.
_HEAD_ROWS = 50


class ItemFinder:
    """Takes an item as labels.csv has it, by its path, or by a file name that only it has."""

    def __init__(self, names: Sequence[str], root: Path | None) -> None:
        self._names, self._root = names, root
        self._exact = {item_cell(name): at for at, name in enumerate(names)}

    def find(self, items: Iterable[str]) -> np.ndarray:
        """Their positions. Raises `InputError` unless all are known."""
        items = list(items)
        found = list(map(self.get, items))
        if unknown := [item for item, at in zip(items, found, strict=True) if at is None]:
            more = f", nor {len(unknown) - 1:,} more of those given" * (len(unknown) > 1)
            raise InputError(
                f"No single item is called {unknown[0]!r}{more}. Items are named as in labels.csv, "
                f"such as {item_cell(self._names[0])!r}."
            )
        return np.array(found, np.int64)

    def get(self, item: str) -> int | None:
        if (at := self._exact.get(item)) is not None:
            return at
        forms = [item, str(as_cluster(item))]
        if self._root:
            forms.append(os.path.relpath(Path(item).absolute(), self._root))
        return next((self._loose[key] for key in map(_key, forms) if key in self._loose), None)

    @cached_property
    def _loose(self) -> dict[str, int]:
        keys = list(map(_key, self._names))
        found: dict[str, int] = {}
        for forms in ([PurePosixPath(key).name for key in keys], keys):
            counts = Counter(forms)
            found |= {form: at for at, form in enumerate(forms) if counts[form] == 1}
        return found


def refuse_index_labels(given: list[Any], items: Items | None, names: Sequence[str]) -> None:
    """A filtered or sorted data frame has two numbers for a row, and either may be meant."""
    index: Any = getattr(items, "index", None)
    if not (hasattr(index, "get_indexer_for") and isinstance(names, RowNumbers)):
        return
    places = index.get_indexer_for(given).tolist()
    if min(places, default=-1) >= 0 and places != given:
        raise InputError(
            f"The item {given[0]!r} may be a row number or a label of the frame's index. Give row "
            "numbers as text, as in str(frame.index.get_loc(label)), or reset the index."
        )


def _key(item: str) -> str:
    return unicodedata.normalize("NFKC", item.casefold()).replace("\\", "/").removeprefix("./")


def as_cluster(text: str) -> Cluster:
    """A whole number is an id, however a spreadsheet wrote it, and all else a name."""
    number = _WHOLE_NUMBER.fullmatch(text.strip())
    return int(number[1]) if number else text


def as_clusters(text: str, clusters: Clusters) -> list[Cluster]:
    """Those that commas part, other than the commas in a cluster's name."""
    parts, found = text.split(","), []
    names = set(map(name_key, clusters.names.values()))
    while parts:
        ends = (end for end in range(len(parts), 1, -1) if name_key(",".join(parts[:end])) in names)
        end = next(ends, 1)
        found.append(as_cluster(",".join(parts[:end])))
        del parts[:end]
    return found


def read_sorting(run: Run, source: Path, teach: bool = False) -> Sort:
    """What ``clust edit --from`` takes: labels.csv, clusters.csv, or a folder of the items."""
    if source.is_dir():
        export = ExportFolder(source, run)
        if export.found.keys().isdisjoint(export.keys):
            raise InputError(
                f"{source} holds none of the run's items as files of their own. To correct rows, "
                "give the run's labels.csv or, if it has an --id, the exported table."
            )
        return rearrangement(run, export, teach)
    finder = ItemFinder(run.names, run.input_path)
    headers = [("item", "cluster"), ("item", "name"), ("cluster", "name")]
    if id_column := isinstance(run.remembered, dict) and run.remembered.get("id"):
        headers.insert(2, (id_column.casefold(), "cluster"))  # As in an export of the table.
    titles, pairs = read_pairs(source, finder, headers)
    if titles == ("cluster", "name"):
        return Sort({}, source.name, {run.clusters.find(as_cluster(c)): name for c, name in pairs})
    groups = grouped(pairs, finder, source)
    destinations: dict[Cluster, list[int]] = defaultdict(list)
    for text, items in groups.items():
        destinations[text if titles[1] == "name" else as_cluster(text)] += items
    arrays = {to: np.array(items) for to, items in destinations.items()}
    if titles == headers[0] and (both := read_pairs(source, finder, headers[1::-1]))[0] != titles:
        _refuse_other_names(run, arrays, grouped(both[1], finder, source), source)
    return Sort(arrays, source.name, {}, teach)


def _refuse_other_names(
    run: Run, destinations: dict[Cluster, np.ndarray], by_name: dict[str, list[int]], source: Path
) -> None:
    """Of a table with both columns, `cluster` is read. An edit of `name` must not go unheard."""
    clusters, stays = run.clusters, np.ones(len(run.names), bool)
    for to, items in destinations.items():
        stays[items] = clusters.of_item[items] == to if isinstance(to, int) else False
    for name, named in by_name.items():
        for at in named:
            title = clusters.title(int(clusters.of_item[at]))
            if stays[at] and not clusters.placed[at] and name_key(title) != name_key(name):
                raise InputError(
                    f"{source} puts {run.names[at]} both in {title} and in {name}. Of its columns "
                    "cluster and name, delete the one that you did not edit."
                )


def grouped(
    pairs: list[tuple[str, str]], finder: ItemFinder, source: Path | str
) -> dict[str, list[int]]:
    """For each second cell, the positions of the items in the first."""
    groups, seen = defaultdict(list), dict[int, str]()
    for (item, group), at in zip(
        pairs, finder.find(item for item, _ in pairs).tolist(), strict=True
    ):
        if at not in seen:
            groups[seen.setdefault(at, group)].append(at)
        elif seen[at].casefold() != group.casefold():
            raise InputError(f"{source} puts {item} both in {seen[at]} and in {group}.")
    return groups


def read_pairs(
    path: Path, finder: ItemFinder, headers: Sequence[tuple[str, str]]
) -> tuple[tuple[str, str], list[tuple[str, str]]]:
    """The first of `headers` that the table has, and the rows in which the second cell is filled.

    A table of just two columns may have any header, or none: it counts as the first.
    """
    from clust.inputs.tables.reading import read_rows

    if not (path.exists() and (form := table_format(path))):
        raise InputError(f"{path} {'is not a table' if path.exists() else 'does not exist'}.")
    try:
        rows = read_rows(path, form)
    except (OSError, InputError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    for start, row in enumerate(rows[:_HEAD_ROWS], 1):
        titles = [cell.casefold() for cell in row]
        for header in headers:
            if set(header) <= set(titles):
                below = [other for other in rows[start:] if other != row]
                return header, _filled(below, *map(titles.index, header))
    used = [at for at, cells in enumerate(zip(*rows, strict=True)) if any(cells)]
    if len(used) != 2:
        raise InputError(
            f"{path} needs the columns {' and '.join(headers[0])}, or just two columns."
        )
    return headers[0], _filled(rows[finder.get(rows[0][used[0]]) is None :], *used)


def _filled(rows: list[list[str]], first: int, second: int) -> list[tuple[str, str]]:
    return [(row[first], plain_cell(row[second])) for row in rows if row[second]]
