"""How odd an item is among its neighbours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from clust.vectors.space import NEIGHBORS, Space

_TINY = np.float32(1e-15)
#: Between unit rows: a little past a right angle.
_UNRELATED = 1.05 * 2**0.5


@dataclass(frozen=True, eq=False)
class Crowding:
    """How densely the fitted rows lie: all that outlier scores need besides the neighbours."""

    #: For each row, the distance to the last of its neighbours.
    radius: np.ndarray
    #: For each row, the mean reachability distance of Breunig et al., LOF (2000).
    reach: np.ndarray
    #: The median row's mean distance to its neighbours.
    usual: float
    #: See `horizon_of`.
    horizon: float | None = None

    @classmethod
    def fit(
        cls, neighbors: np.ndarray, distances: np.ndarray, horizon: float | None = None
    ) -> Crowding:
        if not neighbors.size:
            return cls(np.zeros(1, np.float32), np.ones(1, np.float32), 1.0)
        neighbors, distances = _neighborhood(len(neighbors), neighbors, distances, horizon)
        radius = distances.max(axis=1)
        usual = float(np.median(distances.mean(axis=1)) + _TINY)
        return cls(radius, _reach(radius[neighbors], distances), usual, horizon)

    def outlier_scores(self, neighbors: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """About 1 for an ordinary row: a geometric mean of two ratios.

        The local outlier factor finds a stray beside a tight cluster. The distance to the
        neighbours, over the usual one, finds strays that keep each other company.
        """
        if not neighbors.size:
            return np.ones(len(neighbors), np.float32)
        neighbors, distances = _neighborhood(len(self.radius), neighbors, distances, self.horizon)
        local = _reach(self.radius[neighbors], distances) * (1 / self.reach)[neighbors].mean(axis=1)
        overall = distances.mean(axis=1) / self.usual
        return (np.cbrt(local) ** 2 * np.cbrt(overall)).astype(np.float32)


def horizon_of(space: Space) -> float | None:
    """The distance between unrelated directions, if rows are compared by direction.

    No row can lie much farther from its neighbours, however odd it is, and in a varied input
    ordinary rows lie nearly as far. So distances are stretched as they come close to it.
    """
    return _UNRELATED / space.projection.scale if space.distance == "cosine" else None


def _neighborhood(
    n_fitted: int, neighbors: np.ndarray, distances: np.ndarray, horizon: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """At most a fifth of the rows: neighbours that span the input make all rows look alike."""
    depth = max(3, n_fitted // 5)
    return neighbors[:, :depth], stretched(distances[:, :depth], horizon)


def stretched(distances: np.ndarray, horizon: float | None) -> np.ndarray:
    if not horizon:
        return distances
    return np.asarray(distances / np.sqrt(1 - np.minimum(distances / horizon, 0.98) ** 2))


def outlier_fence(scores: np.ndarray) -> float:
    """The score past which a row stands out: Tukey's fence, and clearly more than ordinary."""
    lower, upper = np.quantile(scores, [0.25, 0.75])
    return max(1.2, float(upper + 1.5 * (upper - lower)))


def familiarity(scores: np.ndarray, fitted_scores: np.ndarray) -> np.ndarray:
    """1 for a new row whose outlier score is within the fitted rows' fence, then towards 0."""
    allowed = outlier_fence(fitted_scores) - 1
    return allowed / np.maximum(scores - 1, allowed)


def _reach(radii: np.ndarray, distances: np.ndarray) -> np.ndarray:
    return np.maximum(radii, distances).mean(axis=1) + _TINY


def discount_copies(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A row that occurs often is not odd, while a second copy changes little."""
    return (scores / np.cbrt(1 + (counts - 1) / NEIGHBORS)).astype(np.float32)
