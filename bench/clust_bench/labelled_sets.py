"""The labelled sets that the quality and ablation suites score against."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn import datasets

from clust import Context, Vectors
from clust.engine.config import Config
from clust.inputs.images.sample import sample_dataset
from clust.inputs.reading import read_input
from clust.jobs.embedding import embed
from clust.jobs.job import Job
from clust_bench.measure import Settings

#: Tables that are used if the data folder has them, with their label columns.
_TABLES = {"penguins.csv": "species", "wheat-seeds.csv": "column_8"}
_MOST_IMAGES = 1500


@dataclass(frozen=True, eq=False)
class LabelledSet:
    name: str
    #: Means are taken within a group: embeddings, subsets, images or tables.
    group: str
    x: np.ndarray
    y: np.ndarray

    @property
    def n_classes(self) -> int:
        return len(np.unique(self.y))

    def part(self, name: str, rows: np.ndarray) -> "LabelledSet":
        rows = np.sort(rows)
        return LabelledSet(f"{self.name} {name}", "subsets", self.x[rows], self.y[rows])


def labelled_sets(settings: Settings) -> Iterator[LabelledSet]:
    """Each .npz under the data folder with parts of it, then the tables.

    Images are embedded, and tables scaled, by clust's encoders, so that every contender gets the
    same vectors.
    """
    files = _files(settings)
    for whole in map(_read, files) if files else [_sample()]:
        if not (settings.quick and len(whole.y) > 2000):
            yield whole
        if whole.group == "embeddings" and len(whole.y) > 2000:
            yield from _parts(whole, settings.quick)
    for name in ("iris", "wine") if settings.quick else ("iris", "wine", "breast_cancer", "digits"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        scaled = Context().build("encoder", "table").fit_transform(Vectors(x), Context())
        yield LabelledSet(name, "tables", scaled, y)
    for name, column in _TABLES.items():
        for path in settings.data.rglob(name) if settings.data else ():
            table = read_input(path, labels=column)
            scaled = embed(Job(), table, Config())[0].values
            yield LabelledSet(path.stem, "tables", scaled, np.asarray(table.truth))


def stored_vectors(settings: Settings, least: int) -> Iterator[LabelledSet]:
    """Each .npz under the data folder that holds at least so many vectors."""
    for path in _files(settings):
        items = read_input(path).items
        if isinstance(items, Vectors) and len(items) >= least:
            yield _read(path)


def _files(settings: Settings) -> list[Path]:
    return sorted(settings.data.rglob("*.npz")) if settings.data else []


def _sample() -> LabelledSet:
    sample = sample_dataset()
    vectors = embed(Job(), sample, Config())[0].values
    return LabelledSet("sample", "images", vectors, np.asarray(sample.truth))


def _read(path: Path) -> LabelledSet:
    stored = read_input(path, labels="y")
    y = np.asarray(stored.truth)
    if isinstance(stored.items, Vectors):
        return LabelledSet(path.stem, "embeddings", stored.items.values.astype(np.float32), y)
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_IMAGES])
    some = type(stored)(stored.items.take(rows), [str(row) for row in rows])
    return LabelledSet(path.stem, "images", embed(Job(), some, Config())[0].values, y[rows])


def _parts(whole: LabelledSet, quick: bool) -> Iterator[LabelledSet]:
    """A few hundred items, a third of the classes, and a long tail."""
    rng = np.random.default_rng(2027)
    members = [np.flatnonzero(whole.y == label) for label in np.unique(whole.y)]
    chosen = [members[at] for at in rng.permutation(len(members))]
    yield whole.part("400", rng.permutation(np.concatenate(chosen[:20]))[:400])
    if quick:
        return
    yield whole.part("third", np.concatenate(chosen[: max(2, len(chosen) // 3)]))
    shares = 20.0 ** -np.linspace(0, 1, len(members))
    kept = [rows[: int(len(rows) * share)] for rows, share in zip(members, shares, strict=True)]
    yield whole.part("tail", np.concatenate(kept))
