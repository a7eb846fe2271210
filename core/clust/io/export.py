"""Hands a run's items back sorted by cluster, without touching the originals."""

from __future__ import annotations

import itertools
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from clust.api.items import Files, Items, LazyItems
from clust.api.messages import Message
from clust.api.progress import Progress
from clust.errors import InputError
from clust.escaping import counted, item_cell, text_cell
from clust.inputs.dataset import Dataset
from clust.io.export_folder import LISTING, ExportFolder, folder_of
from clust.io.export_names import UNSURE, file_name, folder_names
from clust.io.new_files import write_csv
from clust.io.rearranged import rearrangement
from clust.io.run import RECORD, Run
from clust.io.source import find_present, is_unchanged

Writer = Callable[[Path], object]


@dataclass(frozen=True)
class Exported:
    #: How many of the run's items the folder now holds.
    count: int
    messages: list[Message]


def export_run(
    run: Run, target: Path, link: bool, moved: str | None, progress: Progress
) -> Exported:
    """Fill a new or empty folder, or bring an earlier export up to date."""
    dataset, present = find_present(run, moved)
    items = dataset.items
    if link and not isinstance(items, Files):
        raise InputError("--link needs a run made from a folder of files. Leave it out.")
    with ExportFolder.claimed(target, run) as export:
        texts = _check(run, export)
        # First, as it hides the copies from a later run.
        export.replace(RECORD, lambda path: path.write_text(run.record_text(), encoding="utf-8"))
        files = [""] * len(run.names)
        if dataset.original is not None and dataset.path:
            whole = dict([_table(run, dataset, present)])
            left_out = np.setdiff1d(np.arange(len(files)), present).tolist()
        else:
            if isinstance(items, LazyItems):
                with progress.task("Exporting", len(present)) as advance:
                    texts += _export_each(run, items, present, link, export, files, advance)
                whole = {}
            else:
                whole = _together(run, items, present, files)
            left_out = [at for at, file in enumerate(files) if not file]
            whole[LISTING] = partial(_write_listing, run, files)
        texts += _write_whole(export, whole)
    texts += [
        f"Left out {run.names[at]}: it is gone, or has changed since the run." for at in left_out
    ]
    return Exported(len(files) - len(left_out), [Message("warning", text) for text in texts])


def _check(run: Run, export: ExportFolder) -> list[str]:
    """Refuses an export of other items, and tells of single files that the run no longer has."""
    ours = export.found.keys() & export.keys
    others = {key for key in export.found.keys() - ours if export.written[key].cluster >= 0}
    if not ours and (others or export.input() not in (None, run.record()["input"])):
        raise InputError(f"{export.path} is an export of other items. Give a new or empty folder.")
    if not others:
        return []
    first = min(export.found[key].file for key in others)
    return [
        f"Left in place, though not in this run: {counted(len(others), 'file')}, such as {first}."
    ]


def _export_each(
    run: Run,
    items: LazyItems,
    present: np.ndarray,
    link: bool,
    export: ExportFolder,
    files: list[str],
    advance: Callable[[int], None],
) -> list[str]:
    """Enters each item's place in `files`, and returns the warnings."""
    clusters, folders = run.clusters, _folders(run, export)
    dragged, changed = _dragged(run, export, folders), []
    for row, at in enumerate(present.tolist()):
        key, cluster = export.keys[at], int(clusters.of_item[at])
        folder = UNSURE if clusters.unsure[at] else folders[cluster]
        found, name = export.found.get(key), items.export_name(row)
        if found and (at in dragged or _is_set_aside(export, key, cluster, folder)):
            files[at] = found.file
        elif found and not found.is_ours and folder_of(found.file) != folder:
            changed.append(found.file)
        elif found and (link or not (export.path / found.file).is_symlink()):
            files[at] = export.move(key, folder, name, cluster)
        if not files[at] and is_unchanged(run, items, row):
            write: Writer = partial(items.export_one, row)
            if link and isinstance(items, Files):
                write = partial(Path.symlink_to, target=items.path(row))
            export.remove(key)
            files[at] = export.add(key, f"{folder}/{name}", write, cluster)
        advance(1)
    texts = [
        f"{file} was changed, so it stays where it is; its cluster has a new copy."
        for file in changed
    ]
    if dragged:
        texts.append(f"You moved {counted(len(dragged), 'file')}, left as found. {_advice(export)}")
    return texts


def _folders(run: Run, export: ExportFolder) -> dict[int, str]:
    """Each cluster's. One that the user has spelt, or put inside another, stays as they have it."""
    folders, found = folder_names(run), export.found
    pairs = zip(run.clusters.of_item.tolist(), export.keys, strict=True)
    held = Counter((cluster, folder_of(found[key].file)) for cluster, key in pairs if key in found)
    return folders | {
        cluster: folder
        for (cluster, folder), _ in reversed(held.most_common())
        if folders[cluster] in map(file_name, (folder, folder.rpartition("/")[2]))
    }


def _dragged(run: Run, export: ExportFolder, folders: dict[int, str]) -> set[int]:
    """The items that the user has moved in the export, and the run has not."""
    clusters, sort, dragged = run.clusters, rearrangement(run, export), set[int]()
    places = {(line.cluster, folder_of(line.file)) for line in export.written.values()}
    for effect in sort.outcome(clusters, run.model)[1]:
        is_outdated = (
            effect.cluster in clusters.given
            and (effect.cluster, folders[effect.cluster]) not in places
        )
        if effect.action == "rename" and effect.cluster in clusters and not is_outdated:
            raise InputError(
                f"You renamed a folder of {export.path} to {effect.name}. {_advice(export)}, or "
                "give the folder its name back."
            )
        for at in effect.members.tolist():
            then, now = export.written[export.keys[at]].cluster, clusters.of_item[at]
            is_overruled = then < 0 or (clusters.placed[at] and then != now)
            if not is_overruled and (clusters.unsure[at] or effect.cluster != now):
                dragged.add(at)
    return dragged


def _is_set_aside(export: ExportFolder, key: str, cluster: int, folder: str) -> bool:
    """Whether the user took it to a place that is no cluster, and has not edited it since."""
    line, place = export.written[key], folder_of(export.found[key].file)
    is_moved = place not in (folder, folder_of(line.file))
    return is_moved and place in ("", UNSURE) and line.cluster == cluster


def _advice(export: ExportFolder) -> str:
    return f"Bring that into the run with clust edit and --from {shlex.quote(str(export.path))}"


def _write_whole(export: ExportFolder, writers: dict[str, Writer]) -> Iterator[str]:
    """Files that are made anew each time, in place of the last time's. Yields the warnings."""
    for name, write in writers.items():
        if (file := export.replace(name, write)) != name:
            yield f"{export.path / name} is not as clust wrote it, so the new one is {file}."
    for key in export.found.keys() - {RECORD, *writers, *export.keys}:
        if export.written[key].cluster < 0:
            export.remove(key)


def _write_listing(run: Run, files: list[str], path: Path) -> None:
    clusters = run.clusters.of_item.tolist()
    rows = zip(map(item_cell, run.names), clusters, map(item_cell, files), strict=True)
    write_csv(path, ("item", "cluster", "file"), rows)


def _together(run: Run, items: Items, present: np.ndarray, files: list[str]) -> dict[str, Writer]:
    """A file for each cluster. Enters each item's in `files`."""
    names = folder_names(run) | {-1: UNSURE}
    groups = np.where(run.clusters.unsure, -1, run.clusters.of_item)[present]
    for at, group in zip(present.tolist(), groups.tolist(), strict=True):
        files[at] = names[group] + items.exported_as

    def write(group: int, path: Path) -> None:
        items.take(np.flatnonzero(groups == group)).export(path)

    return {names[g] + items.exported_as: partial(write, g) for g in np.unique(groups).tolist()}


def _table(run: Run, dataset: Dataset, present: np.ndarray) -> tuple[str, Writer]:
    import pandas as pd

    frame, clusters = dataset.original, run.clusters
    assert frame is not None
    assert dataset.path
    added = pd.DataFrame({"cluster": clusters.of_item[present]}, dataset.kept)
    if clusters.names:
        added["cluster_name"] = added["cluster"].map(clusters.names)
    if run.batches:
        added["unsure"] = clusters.unsure[present]
    if dataset.kept is not None:
        added = added.convert_dtypes()  # Rows that were passed over get a blank.
    taken = {str(name).casefold() for name in frame}
    for title, values in added.items():
        titles = itertools.chain([title], (f"{title}_{number}" for number in itertools.count(2)))
        frame = frame.assign(**{next(name for name in titles if name not in taken): values})
    if dataset.path.suffix.lower() in (".parquet", ".pq"):
        return "clustered.parquet", partial(frame.to_parquet, index=False)
    rows = (
        [text_cell(cell) if isinstance(cell, str) else cell for cell in row]
        for row in frame.astype(object).fillna("").itertuples(index=False, name=None)
    )
    header = [text_cell(str(name)) for name in frame]
    return "clustered.csv", partial(write_csv, header=header, rows=rows)
