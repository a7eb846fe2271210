"""Tells new rows that are of no fitted kind."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from clust.analysis.outliers import Crowding, stretched
from clust.linalg import spaced_rows
from clust.vectors.space import NEIGHBORS, Space

#: How many neighbours give a row's distance, and how many may lend it their evidence.
_NEAREST, _COMPANY = 6, 10
#: The power of the neighbours' own spacing that a distance is divided by.
_LOCAL = 0.8
#: The weight of a new neighbour's score beside a row's own, and the power of the summed weights
#: that divides the total: 1/2 would hold for independent scores, and 1 for equal ones.
_SHARED, _POOLING = 0.6, 0.65
#: At most this share of familiar rows is flagged, and at most this share of the flags is false.
_FALSE_ALARMS, _FALSE_FLAGS = 0.1, 0.5
#: A burst of new shots makes its surroundings look no tighter than this share of the fitted ones.
_TIGHTEST = 0.6
#: A row is alone if its distance to so many new ones passes these multiples of theirs to their
#: own, and of its distance to the fitted.
_KIN, _APART, _AS_NEAR = 3, 1.2, 0.9
_MOST_TESTED, _TESTED_PAIRS = 1000, 2 * 10**8
_TINY = 1e-15


@dataclass(frozen=True, eq=False)
class Novelty:
    """Of distinct new rows."""

    #: Higher for a stranger row; about 0 for an ordinary one.
    score: np.ndarray
    is_novel: np.ndarray
    #: (M, k): each row's nearest among fitted and new rows: its place among the new ones, or -1.
    company: np.ndarray
    #: Whether a row is of a kind of its own among the new ones.
    is_alone: np.ndarray

    @classmethod
    def of(
        cls,
        space: Space,
        crowding: Crowding,
        is_known: np.ndarray,
        values: np.ndarray,
        neighbors: np.ndarray,
        distances: np.ndarray,
    ) -> Novelty:
        """From `values`, their `neighbors` in the fitted `space` and the full `distances` to them.

        A fitted row that is not `is_known` makes nothing familiar.
        New rows that lie together pool their evidence, so the verdict on one depends on the rest.
        """
        if len(space) < 3 or not len(values):
            none = np.zeros(len(values), bool)
            return cls(np.zeros(len(none)), none, np.full((len(none), 1), -1), none)
        new = Space(values, space.projection)
        others, gaps = new.neighbors()
        gaps = new.full_distances() if others.size else gaps
        is_alone = _alone(others, gaps, distances)
        depth, distances = _depth(space), stretched(distances, crowding.horizon)
        reach = _reach(distances, is_known[neighbors], depth)
        company, spacing = _company(others, gaps, neighbors, distances, crowding, depth)
        usual, correlation = space.shared(
            ("novelty", is_known.sum()), lambda: _fitted_scores(space, crowding, is_known)
        )
        own = _score(reach, spacing) - np.median(usual)
        weights = _SHARED * (company >= 0)
        pooled = (own + (weights * own[company]).sum(axis=1)) / (
            1 + weights.sum(axis=1)
        ) ** _POOLING
        usual = (usual - np.median(usual)) * _widening((company >= 0).sum() / len(own), correlation)
        return cls(pooled, _flagged(pooled, usual), company, is_alone)

    def gathered(self, least: int) -> np.ndarray:
        """For each row, whether it lies among novel ones that are enough for a cluster."""
        company = self.company[:, : max(least - 1, 1) * 2]

        def support(members: np.ndarray) -> np.ndarray:
            return np.asarray(((company >= 0) & members[company]).sum(axis=1))

        core = self.is_novel & ~self.is_alone
        while not np.array_equal(core, fewer := core & (support(core) >= min(least - 1, 3))):
            core = fewer
        for _ in range(3):
            core = core | (2 * support(core) > company.shape[1]) & ~self.is_alone
        return core


def _depth(space: Space) -> int:
    """As `Crowding` has it, so that distances compare with its radii."""
    return min(NEIGHBORS, max(3, len(space) // 5))


def _reach(distances: np.ndarray, is_known: np.ndarray, depth: int) -> np.ndarray:
    known = np.sort(np.where(is_known, distances, np.inf), axis=1)[:, : min(_NEAREST, depth)]
    return np.asarray(np.minimum(known, distances.max(axis=1, keepdims=True)).mean(axis=1))


def _score(reach: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(reach + _TINY) - _LOCAL * np.log(spacing + _TINY))


def _alone(others: np.ndarray, gaps: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A stray has nearest `others` too. They are closer to each other, and the fitted as near."""
    if not others.size:
        return np.ones(len(others), bool)
    reach = gaps[:, :_KIN].mean(axis=1)
    is_apart = reach > _APART * reach[others[:, : _KIN + 1]].min(axis=1)
    return np.asarray(is_apart & (reach > _AS_NEAR * distances[:, :_KIN].mean(axis=1)))


def _company(
    others: np.ndarray,
    gaps: np.ndarray,
    neighbors: np.ndarray,
    distances: np.ndarray,
    crowding: Crowding,
    depth: int,
) -> tuple[np.ndarray, np.ndarray]:
    """`Novelty.company`, and the mean radius of each row's neighbours, fitted or new."""
    radius = crowding.radius
    fitted_spacing = radius[neighbors[:, :depth]].mean(axis=1)
    gaps = np.hstack([distances, stretched(gaps, crowding.horizon)])
    order = np.argsort(gaps, axis=1, kind="stable")[:, :depth]

    def nearest(fitted: np.ndarray, own: np.ndarray) -> np.ndarray:
        return np.take_along_axis(np.hstack([fitted, own]), order, axis=1)

    new_radius = np.take_along_axis(gaps, order[:, -1:], axis=1)[:, 0]
    spacing = nearest(radius[neighbors], new_radius[others]).mean(axis=1)
    company = nearest(np.full_like(neighbors, -1), others)[:, :_COMPANY]
    # Strays far from everything are each other's neighbours, and must not excuse each other.
    return company, np.clip(spacing, _TIGHTEST * fitted_spacing, fitted_spacing)


def _fitted_scores(
    space: Space, crowding: Crowding, is_known: np.ndarray
) -> tuple[np.ndarray, float]:
    """Sorted: what some fitted rows would score if each were new. And how neighbours correlate."""
    depth = _depth(space)

    def scored(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        neighbors = space.nearest(space.vectors[rows], NEIGHBORS + 1)[0][:, 1:]
        distances = stretched(space.distances_to(neighbors, space.values[rows]), crowding.horizon)
        reach = _reach(distances, is_known[neighbors], depth)
        return _score(reach, crowding.radius[neighbors[:, :depth]].mean(axis=1)), neighbors

    most = int(np.clip(_TESTED_PAIRS // len(space), 200, _MOST_TESTED))
    scores, neighbors = scored(spaced_rows(np.flatnonzero(is_known), most))
    theirs = scored(spaced_rows(neighbors[:, depth // 3], 300))[0]
    (own, shared), (_, other) = np.cov(spaced_rows(scores, 300), theirs, ddof=0)
    return np.sort(scores), max(0.0, shared / np.sqrt(own * other + _TINY))


def _widening(count: float, correlation: float) -> float:
    """How much wider familiar rows' scores spread once each is pooled with `count` neighbours'."""
    total = 1 + count * _SHARED
    variance = (1 - correlation) * (1 + count * _SHARED**2) + correlation * total**2
    return max(1.0, float(variance**0.5 / total**_POOLING))


def _flagged(scores: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's rule (1995); a strict one unless the batch has too many odd rows."""
    chances = 1 - np.searchsorted(usual, scores) / len(usual)
    ranked = np.sort(chances)
    by_chance = np.sqrt(_FALSE_ALARMS * (1 - _FALSE_ALARMS) * (1 / len(scores) + 1 / len(usual)))
    has_excess = np.mean(chances <= _FALSE_ALARMS) > _FALSE_ALARMS + 3 * by_chance
    rate = _FALSE_FLAGS if has_excess else _FALSE_FLAGS / 10
    limits = np.minimum(rate * np.arange(1, len(scores) + 1) / len(scores), _FALSE_ALARMS)
    return np.asarray(chances <= ranked[ranked <= limits].max(initial=-1))
