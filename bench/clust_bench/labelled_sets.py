"""The labelled sets that the quality suites score against, and that the weights are fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.preprocessing import normalize, scale

from clust import Vectors
from clust.engine.config import Config
from clust.inputs.images.sample import sample_dataset
from clust.inputs.reading import read_input
from clust.jobs.embedding import embed
from clust.jobs.job import Job
from clust_bench.measure import Settings

#: Tables that are used if the data folder has them, with their label columns.
_TABLES = {"penguins.csv": "species", "wheat-seeds.csv": "column_8"}
_MOST_PICTURES = 3000


@dataclass(frozen=True, eq=False)
class LabelledSet:
    name: str
    #: The family, within which means are taken: the name of its folder, or pixels.
    group: str
    x: np.ndarray
    #: Numbered from 0. Noise, which is clustered but not scored, is -1.
    y: np.ndarray
    #: Further valid labellings.
    others: tuple[np.ndarray, ...] = ()
    #: A table's columns as they were before the encoder made `x` of them.
    frame: pd.DataFrame | None = None

    @property
    def n_classes(self) -> int:
        return len(np.unique(self.y[self.y >= 0]))

    @property
    def is_table(self) -> bool:
        return self.group in ("tables", "classics")

    @property
    def is_embedding(self) -> bool:
        return self.group in ("images", "text", "embeddings")

    def for_peers(self) -> np.ndarray:
        """Standardised columns of a table, and unit rows of embeddings."""
        if self.frame is not None:
            return np.ascontiguousarray(scale(self.frame.to_numpy(float)))
        return normalize(self.x) if self.is_embedding else self.x

    def part(self, name: str, rows: np.ndarray) -> "LabelledSet":
        return LabelledSet(f"{self.name} {name}", self.group, self.x[rows], self.y[rows])


def labelled_sets(settings: Settings) -> Iterator[LabelledSet]:
    """Each .npz under the data folder that has x and y, then a few classic tables."""
    files = _files(settings)
    for data in map(_read, files) if files else [_sample()]:
        if not (settings.quick and len(data.y) > 2000):
            yield data
    for name in ("iris", "wine") if settings.quick else ("iris", "wine", "breast_cancer", "digits"):
        yield _table(name, "classics", *getattr(datasets, f"load_{name}")(return_X_y=True))
    for name, column in _TABLES.items():
        for path in settings.data.rglob(name) if settings.data else ():
            table = read_input(path, labels=column)
            scaled = embed(Job(), table, Config())[0].values
            yield LabelledSet(path.stem, "classics", scaled, np.asarray(table.truth))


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
    with np.load(path) as file:
        x, y = file["x"].astype(np.float32), file["y"].astype(int)
        others = tuple(np.atleast_2d(file["others"]).astype(int)) if "others" in file else ()
    if x.ndim > 2:
        rows = np.random.default_rng(0).permutation(len(y))[:_MOST_PICTURES]
        return LabelledSet(path.stem, "pixels", x[rows].reshape(len(rows), -1), y[rows])
    if path.parent.name == "tables":
        return _table(path.stem, "tables", x, y)
    return LabelledSet(path.stem, path.parent.name, x, y, others)


def _table(name: str, group: str, x: np.ndarray, y: np.ndarray) -> LabelledSet:
    frame = pd.DataFrame(x).add_prefix("c")
    scaled = embed(Job(), read_input(frame), Config())[0].values
    return LabelledSet(name, group, scaled, y, frame=frame)
