"""Vectors prepared for comparison, with their cached neighbour graph."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from clust.algorithms import blur as dither
from clust.kernels import knn_graph
from clust.linalg import map_rows, principal_axes, row_lengths, spaced_rows, unit_rows
from clust.threads import serial_blas
from clust.vectors.memo import Sharing

if TYPE_CHECKING:
    from clust.runtime.checkpoints import Checkpoints

Distance = Literal["cosine", "euclidean"]

#: Narrower spaces lose quality when there are many groups.
WIDTH = 256
#: The depth of the reference graph.
NEIGHBORS = 15
#: Of the approximate graph of a large input. Fixed, so that its time grows only with the rows.
_EFFORT = 4
_NARROWEST_EMBEDDING = 64


def choose_distance(values: np.ndarray) -> Distance:
    """Cosine for rows that look like embeddings, else Euclidean.

    Embeddings are wide, spread over many directions, and their lengths say little about where
    they lie. If any of that fails, comparing by direction could erase what sets the groups apart.
    """
    if values.shape[1] < _NARROWEST_EMBEDDING:
        return "euclidean"
    rows = spaced_rows(values, 256).astype(np.float64)
    rows /= np.abs(rows).max() or 1
    lengths = row_lengths(rows)
    if lengths.std() <= 1e-3 * lengths.mean() and abs(row_lengths(values[:1] * 1.0)[0] - 1) < 0.01:
        return "cosine"
    rows -= rows.mean(axis=0)
    lengths -= lengths.mean()
    with serial_blas:
        variances, positions = np.linalg.eigh(rows @ rows.T)
        leading = positions[:, -max(1, min(16, len(rows) // 8)) :]
        explained = np.sum((lengths @ leading) ** 2)
    is_spread = variances[-1] < 0.4 * variances.sum()
    return "cosine" if is_spread and explained < 0.8 * np.sum(lengths**2) else "euclidean"


@dataclass(frozen=True, eq=False)
class Projection:
    """Centres rows, brings them to unit scale and turns them onto their principal axes."""

    distance: Distance
    mean: np.ndarray
    scale: float
    axes: np.ndarray
    #: For each column, the size of its steps if it takes few values; see `clust.algorithms.blur`.
    steps: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, distance: Distance) -> Projection:
        rows = _comparable(spaced_rows(values), distance)
        mean = rows.mean(axis=0)
        rows -= mean
        scale = float(max(rows.max(), -rows.min())) or 1.0
        rows /= scale
        steps = np.zeros(len(mean))
        if distance == "euclidean" and len(mean) <= WIDTH:
            steps = dither.column_steps(rows)
        if steps.any():
            rows += dither.noise(spaced_rows(values), steps)
        return cls(distance, mean, scale, principal_axes(rows.astype(np.float32), WIDTH), steps)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return map_rows(self._apply, values)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Centred and scaled, with every direction kept."""
        rows = _comparable(values, self.distance)
        rows -= self.mean
        rows /= self.scale
        return rows.astype(np.float32)

    def _apply(self, values: np.ndarray) -> np.ndarray:
        rows = self.scaled(values)
        if self.steps.any():
            rows += dither.noise(values, self.steps)
        turned = rows @ self.axes
        return unit_rows(turned) if self.distance == "cosine" else turned


def _comparable(values: np.ndarray, distance: Distance) -> np.ndarray:
    # Float64 until centred: points far from the origin would lose their differences.
    rows = values.astype(np.float64)
    return unit_rows(rows) if distance == "cosine" else rows


class Space(Sharing):
    """Rows in which the Euclidean distance is the right one, widest direction first.

    Attributes
    ----------
    vectors : float32 array (N, at most 256)
        For the cosine distance, of unit length.
    projection : Projection
        Brings new rows into the space.
    """

    def __init__(self, values: np.ndarray, projection: Projection) -> None:
        super().__init__()
        self.projection = projection
        self.vectors = projection(values)
        self.vectors.flags.writeable = False

    @classmethod
    def fit(cls, values: np.ndarray, distance: Distance) -> Space:
        return cls(values, Projection.fit(values, distance))

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def distance(self) -> Distance:
        return self.projection.distance

    def neighbors(
        self, k: int = NEIGHBORS, checkpoints: Checkpoints | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Indices and distances (N, k) of each row's nearest others; k is clamped to N - 1."""
        others = len(self) - 1
        if not others:
            return np.empty((1, 0), np.int32), np.empty((1, 0), np.float32)
        # A few fixed depths, so that an approximate answer never depends on earlier requests.
        depth = min(NEIGHBORS if k <= NEIGHBORS else 50 * -(-k // 50), others)
        key = "neighbors", depth
        search = partial(knn_graph, self.vectors, depth, metric="euclidean", effort=_EFFORT)
        indices, distances = self.shared(
            key, partial(checkpoints.keep, key, search) if checkpoints else search
        )
        return np.ascontiguousarray(indices[:, :k]), np.ascontiguousarray(distances[:, :k])

    def nearest(self, queries: np.ndarray, k: int = NEIGHBORS) -> tuple[np.ndarray, np.ndarray]:
        """The same for new rows, once `projection` has brought them into the space."""
        return knn_graph(
            self.vectors, min(k, len(self)), queries=queries, metric="euclidean", exact=True
        )
