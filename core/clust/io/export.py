"""Hands a run's items back sorted by cluster, without touching the originals."""

from __future__ import annotations

import itertools
import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath

import numpy as np

from clust.api.items import Files, Items, LazyItems
from clust.api.progress import Progress
from clust.errors import InputError
from clust.escaping import file_name, item_cell, text_cell
from clust.inputs.dataset import Dataset
from clust.io.new_files import cannot_write
from clust.io.run import RECORD, Run
from clust.io.run_folder import write_csv
from clust.io.source import find_input, is_unchanged

_LISTING = "items.csv"
#: Leaves room for a number within the 255 bytes that file systems allow.
_LONGEST_STEM = 200


def export_run(
    run: Run, target: Path, link: bool, moved: str | None, progress: Progress
) -> list[str]:
    """Fill the new or empty folder `target`. Returns the items that are gone or changed."""
    dataset, left_out = find_input(run, moved), []
    if link and not isinstance(dataset.items, Files):
        raise InputError("--link needs a run made from a folder of files. Leave it out.")
    with _empty_folder(target) as claim:
        # First, as it keeps a second export out. It also hides the copies from a later run.
        claim(RECORD).write_text(run.record_text(), encoding="utf-8")
        if dataset.original is not None and dataset.path:
            _export_table(run, dataset, dataset.path.suffix.lower(), claim)
        elif isinstance(dataset.items, LazyItems):
            with progress.task("Exporting", len(run.names)) as advance:
                left_out = _export_each(run, dataset.items, link, claim, advance)
        else:
            _export_together(run, dataset.items, claim)
    return left_out


@contextmanager
def _empty_folder(target: Path) -> Iterator[Callable[..., Path]]:
    """Yield a function that creates an entry in `target`. After a failure, all are removed."""
    made: list[Path] = []

    def claim(
        name: str, create: Callable[[Path], None] = lambda p: p.touch(exist_ok=False)
    ) -> Path:
        create(path := target / name)
        made.append(path)
        return path

    is_new = not target.exists()
    try:
        target.mkdir(parents=True, exist_ok=True)
        if any(target.iterdir()):
            raise InputError(f"{target} is not empty. Give a new or empty folder.")
    except OSError as error:
        raise cannot_write(target, error) from error
    try:
        yield claim
    except BaseException:
        for path in reversed([target] * is_new + made):
            with suppress(OSError):
                (path.rmdir if path.is_dir() else path.unlink)()
        raise


def _cluster_names(run: Run) -> list[str]:
    digits = len(str(run.model.n_clusters - 1))
    names = (file_name(run.clusters.names.get(at, "")) for at in range(run.model.n_clusters))
    return [f"cluster_{at:0{digits}} {name}".strip() for at, name in enumerate(names)]


def _export_each(
    run: Run,
    items: LazyItems,
    link: bool,
    claim: Callable[..., Path],
    advance: Callable[[int], None],
) -> list[str]:
    folders, listing, left_out = _cluster_names(run), [], []
    taken: dict[str, int] = {}
    for folder in folders:
        claim(folder, Path.mkdir)
    for row, (item, cluster) in enumerate(zip(run.names, run.labelling.cluster, strict=True)):
        file = ""
        if not is_unchanged(run, items, row):
            left_out.append(item)
        else:
            file = _free_name(folders[cluster], items.export_name(row), taken)
            if link and isinstance(items, Files):
                claim(file, partial(Path.symlink_to, target=items.path(row)))
            else:
                items.export_one(row, claim(file))
        listing.append((item_cell(item), cluster, item_cell(file)))
        advance(1)
    write_csv(claim(_LISTING), ("item", "cluster", "file"), listing)
    return left_out


def _free_name(folder: str, item: str, taken: dict[str, int]) -> str:
    """The item's own file name, numbered if a disk that ignores case and accents' form has it."""
    name = PurePath(item)
    key = _folded(file := f"{folder}/{name.name}")
    stem = os.fsdecode(os.fsencode(name.stem)[:_LONGEST_STEM])
    while _folded(file) in taken:
        taken[key] += 1
        file = f"{folder}/{stem}_{taken[key]}{name.suffix}"
    taken[_folded(file)] = 1
    return file


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name.casefold())


def _export_together(run: Run, items: Items, claim: Callable[..., Path]) -> None:
    files, clusters = (
        [name + items.exported_as for name in _cluster_names(run)],
        run.labelling.cluster,
    )
    for cluster, file in enumerate(files):
        items.take(np.flatnonzero(clusters == cluster)).export(claim(file))
    rows = ((row, cluster, files[cluster]) for row, cluster in enumerate(clusters.tolist()))
    write_csv(claim(_LISTING), ("item", "cluster", "file"), rows)


def _export_table(run: Run, dataset: Dataset, suffix: str, claim: Callable[..., Path]) -> None:
    import pandas as pd

    frame = dataset.original
    assert frame is not None
    numbered = (f"cluster_{number}" for number in itertools.count(2))
    taken = {str(name).casefold() for name in frame}
    column = next(name for name in itertools.chain(["cluster"], numbered) if name not in taken)
    added = pd.DataFrame({column: run.labelling.cluster}, dataset.kept)
    if dataset.kept is not None:
        added = added.astype("Int64")  # Rows that were passed over get a blank.
    if names := run.clusters.names:
        added[f"{column}_name"] = added[column].map(names)
    frame = frame.join(added, rsuffix="_2")
    if suffix in (".parquet", ".pq"):
        frame.to_parquet(claim("clustered.parquet"), index=False)
        return
    rows = (
        [text_cell(cell) if isinstance(cell, str) else cell for cell in row]
        for row in frame.astype(object).fillna("").itertuples(index=False, name=None)
    )
    write_csv(claim("clustered.csv"), [text_cell(str(name)) for name in frame], rows)
