"""Vectors prepared for comparison, with their cached neighbour graph."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from clust.kernels import knn_graph
from clust.linalg import map_rows, principal_axes, row_lengths, spaced_rows, unit_rows
from clust.threads import map_blocks, serial_blas
from clust.vectors.distinct import row_hashes, scrambled
from clust.vectors.memo import Sharing

Distance = Literal["cosine", "euclidean"]

#: Narrower spaces lose quality when there are many groups.
WIDTH = 256
#: The depth of the reference graph.
NEIGHBORS = 15
#: Of the approximate graph of a large input. Fixed, so that its time grows only with the rows.
_EFFORT = 4
_NARROWEST_EMBEDDING = 64
#: The deviation of `step_noise`, in steps. Two neighbouring values then hardly form two peaks.
_BLUR = 0.4
#: The neighbours of this many values fit in the processor's cache.
_BLOCK_VALUES = 1 << 15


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
    is_even = lengths.std() < 0.12 * row_lengths(rows).mean()
    lengths -= lengths.mean()
    with serial_blas:
        variances, positions = np.linalg.eigh(rows @ rows.T)
        leading = positions[:, -max(1, min(16, len(rows) // 8)) :]
        explained = np.sum((lengths @ leading) ** 2)
    is_spread = variances[-1] < 0.4 * variances.sum()
    is_mute = is_even or explained < 0.65 * np.sum(lengths**2)
    return "cosine" if is_spread and is_mute else "euclidean"


@dataclass(frozen=True, eq=False)
class Projection:
    """Centres rows, brings them to unit scale and turns them onto their principal axes."""

    distance: Distance
    mean: np.ndarray
    scale: float
    axes: np.ndarray
    #: Only from a run of format 1, which blurred each column by these and must predict as it did.
    steps: np.ndarray | None = None

    @classmethod
    def fit(cls, values: np.ndarray, distance: Distance) -> Projection:
        rows = comparable(spaced_rows(values), distance)
        mean = rows.mean(axis=0)
        rows -= mean
        scale = float(max(rows.max(), -rows.min())) or 1.0
        rows /= scale
        return cls(distance, mean, scale, principal_axes(rows.astype(np.float32), WIDTH))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return map_rows(self._apply, values)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Centred and scaled, with every direction kept."""
        rows = comparable(values, self.distance)
        rows -= self.mean
        rows /= self.scale
        return rows.astype(np.float32)

    def _apply(self, values: np.ndarray) -> np.ndarray:
        rows = self.scaled(values)
        if self.steps is not None:
            rows += step_noise(values, self.steps)
        turned = rows @ self.axes
        return unit_rows(turned) if self.distance == "cosine" else turned


def comparable(values: np.ndarray, distance: Distance) -> np.ndarray:
    # Float64 until centred: points far from the origin would lose their differences.
    rows = values.astype(np.float64)
    return unit_rows(rows) if distance == "cosine" else rows


def step_noise(rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Bell-shaped, and decided by each row's content, so that equal rows stay equal."""
    bits = scrambled(row_hashes(rows)[:, None] + np.arange(steps.shape[-1], dtype=np.uint64))
    uniform = bits.view(np.uint16).reshape(*bits.shape, 4).sum(axis=2) / 2**16
    return (uniform - 2) * (np.sqrt(3) * _BLUR * steps)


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
        self.values, self.projection = values, projection
        self.vectors = projection(values)
        self.vectors.flags.writeable = False

    @classmethod
    def fit(cls, values: np.ndarray, distance: Distance) -> Space:
        return cls(values, Projection.fit(values, distance))

    def part(self, rows: np.ndarray) -> Space:
        """Some of its rows, with a graph of their own."""
        return Space(self.values[rows], self.projection)

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def distance(self) -> Distance:
        return self.projection.distance

    def neighbors(
        self, k: int = NEIGHBORS, keep: Callable[[Any, Any], Any] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Indices and distances (N, k) of each row's nearest others; k is clamped to N - 1."""
        others = len(self) - 1
        if not others:
            return np.empty((1, 0), np.int32), np.empty((1, 0), np.float32)
        # A few fixed depths, so that an approximate answer never depends on earlier requests.
        depth = min(NEIGHBORS if k <= NEIGHBORS else 50 * -(-k // 50), others)
        key = "neighbors", depth
        search = partial(knn_graph, self.vectors, depth, metric="euclidean", effort=_EFFORT)
        indices, distances = self.shared(key, partial(keep, key, search) if keep else search)
        return np.ascontiguousarray(indices[:, :k]), np.ascontiguousarray(distances[:, :k])

    def nearest(self, queries: np.ndarray, k: int = NEIGHBORS) -> tuple[np.ndarray, np.ndarray]:
        """The same for new rows, once `projection` has brought them into the space."""
        return knn_graph(
            self.vectors, min(k, len(self)), queries=queries, metric="euclidean", exact=True
        )

    def full_distances(self) -> np.ndarray:
        """`distances_to` along its own graph, which already has them if it dropped nothing."""
        neighbors, distances = self.neighbors()
        if self.vectors.shape[1] < self.values.shape[1] or self.projection.steps is not None:
            return self.distances_to(neighbors)
        if self.distance == "euclidean":
            return distances
        lengths = map_rows(lambda rows: row_lengths(self.projection.scaled(rows)), self.values)

        def unscaled(rows: np.ndarray) -> np.ndarray:
            own, other = lengths[rows, None], lengths[neighbors[rows]]
            return np.sqrt((own - other) ** 2 + own * other * distances[rows] ** 2)

        return map_rows(unscaled, np.arange(len(self)))

    def distances_to(self, neighbors: np.ndarray, new: np.ndarray | None = None) -> np.ndarray:
        """From `new` values or its own, with every direction kept: oddness lies in minor ones."""
        values = self.values
        if new is not None and neighbors.size < len(values):
            needed, places = np.unique(neighbors, return_inverse=True)
            values, neighbors = values[needed], places
        targets = map_rows(self.projection.scaled, values)
        sources = targets if new is None else map_rows(self.projection.scaled, new)

        def block(start: int, stop: int) -> np.ndarray:
            offsets = targets[neighbors[start:stop]]
            offsets -= sources[start:stop, None]
            return np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))

        rows_each = max(1, _BLOCK_VALUES // targets.shape[1])
        return np.concatenate(map_blocks(block, len(sources), rows_each))
