"""The `rotation` assigner."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clust import Assigner, Assignment, Context, Features, option
from clust.linalg import cross_product, spaced_rows, unit_rows
from clust.partitions import membership, nearest_row
from clust.threads import map_ordered, serial_blas


@dataclass(frozen=True, eq=False)
class Turn:
    labels: np.ndarray
    #: (K, K): row c is the direction of cluster c.
    axes: np.ndarray
    #: The squared distance between the indicators and the rotated rows.
    cost: float

    @property
    def empty(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.labels, minlength=len(self.axes)) == 0)


class Rotation(Assigner):
    """Finds the rotation that brings unit rows closest to cluster indicators (Yu and Shi, 2003).

    It is made for a spectral embedding: K orthonormal columns. Any other vectors first go
    through the refiner `ncut`.
    """

    restarts: int = option(20, "Runs, of which the closest fit is kept", low=1)
    max_iter: int = option(100, "The most steps in a run", low=1)

    @property
    def generalises(self) -> bool:
        return getattr(self, "is_direct_", False)

    def quick(self) -> Self:
        return self.replace(restarts=1, max_iter=min(self.max_iter, 10))

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        embedding = features.values
        self.is_direct_ = _is_spectral(embedding, context.n_clusters)
        if not self.is_direct_:
            embedding = context.build("refiner", "ncut").fit_transform(features, context)
        rows = _directions(embedding)
        # The restarts compete on a sample, and only the best sees every row.
        sample = np.ascontiguousarray(spaced_rows(rows, max(3000, 100 * context.n_clusters)))
        starts = context.rng().integers(len(sample), size=self.restarts)
        with serial_blas:
            runs = map_ordered(
                lambda start: rotate(sample, spread_axes(sample, start), self.max_iter), starts
            )
            best = min(runs, key=lambda run: (len(run.empty), run.cost))
            best = rotate(rows, best.axes, self.max_iter)
            self.axes_ = best.axes
            return Assignment(_filled(best, rows))

    def predict(self, features: Features, context: Context) -> Assignment:
        return Assignment(nearest_row(self.axes_, _directions(features.values)))


def spread_axes(rows: np.ndarray, start: int) -> np.ndarray:
    """The row `start`, then in turn the row most orthogonal to those before it."""
    count, width = rows.shape
    axes, overlap = np.tile(rows[start], (width, 1)), np.zeros(count, rows.dtype)
    for at in range(1, width):
        overlap += np.abs(rows @ axes[at - 1])
        axes[at] = rows[overlap.argmin()]
    return axes


def rotate(rows: np.ndarray, axes: np.ndarray, max_iter: int) -> Turn:
    """Alternate between the best labels for unit `rows` (N, K) and the best rotation."""
    (count, width), cost = rows.shape, np.inf
    for _ in range(max_iter):
        # The axes have unit length, so the nearest is the one with the largest product.
        labels, sums = nearest_row(axes, rows), np.zeros((width, width))
        sums[: labels.max() + 1] = membership(labels).T @ rows
        left, fits, right = np.linalg.svd(sums)
        axes, before, cost = left @ right, cost, 2 * (count - float(fits.sum()))
        if before - cost < 1e-9:
            break
    return Turn(labels, axes, cost)


def _filled(turn: Turn, rows: np.ndarray) -> np.ndarray:
    """Give each empty cluster the row that points most its way, of those that can be spared."""
    labels = turn.labels.copy()
    for cluster in turn.empty:
        is_spare = np.bincount(labels)[labels] > 1
        labels[np.where(is_spare, rows @ turn.axes[cluster], -np.inf).argmax()] = cluster
    return labels


def _directions(embedding: np.ndarray) -> np.ndarray:
    return unit_rows(embedding).astype(np.float32)


def _is_spectral(values: np.ndarray, n_clusters: int) -> bool:
    if values.shape[1] != n_clusters:
        return False
    values = values.astype(np.float64)
    return np.allclose(cross_product(values, values), np.eye(n_clusters), atol=1e-3)
