"""Weighs several encoders' vectors of the same items without labels, and joins them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clust.linalg import map_rows
from clust.threads import serial_blas
from clust.vectors.distinct import distinct_rows
from clust.vectors.space import Distance, comparable

#: The rows that give a view's centre and spread, and those that give its weight.
_MEASURED, _JUDGED = 20_000, 400
_NEIGHBORS = _MODES = 10
#: Over the rows judged, about the chance in `grouping`. Views that show no more get equal weights.
_CHANCE = 8
#: Of a mean direction. Without any of it, rows would no longer show how far they lie from all.
_CENTRING = 2 / 3


@dataclass(frozen=True, eq=False)
class View:
    """Brings one encoder's rows to their share of the joined rows' variance."""

    distance: Distance
    centre: np.ndarray
    spread: float
    weight: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        def block(rows: np.ndarray) -> np.ndarray:
            rows = comparable(rows, self.distance) - self.centre
            return (rows * (self.weight**0.5 / self.spread)).astype(np.float32)

        return map_rows(block, values)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """The encoder's rows again; at length 1 if they are compared by direction."""
        return values * np.float32(self.spread / self.weight**0.5) + self.centre.astype(np.float32)


def weighed(outputs: Sequence[tuple[np.ndarray, Distance]]) -> list[View]:
    """A view for each output. Neither copies nor the order of the rows sway them."""
    found = []
    for values, distance in outputs:
        rows = comparable(values[distinct_rows(values).first[:_MEASURED]], distance)
        mean = rows.mean(axis=0)
        rows -= mean
        spread = float(np.sqrt(np.sum(rows**2) / len(rows))) or 1.0
        judged = rows[:_JUDGED] / spread
        merit = (max(grouping(judged), 0) + _CHANCE / len(judged)) ** 3
        centre = mean * (_CENTRING if distance == "cosine" else 1)
        found.append(View(distance, centre, spread, merit))
    total = sum(view.weight for view in found)
    return [replace(view, weight=view.weight / total) for view in found]


def grouping(centred: np.ndarray) -> float:
    """How much more readily the rows' neighbour graph falls apart than that of a single cloud.

    The cloud is Gaussian, with the same spread along each axis, so that a view gains nothing by
    having few dimensions.
    """
    if len(centred) < 3 * _NEIGHBORS:
        return 0.0
    with serial_blas:
        products = centred @ centred.T
        spreads = np.sqrt(np.linalg.eigvalsh(products).clip(0))[::-1]
        noise = np.random.default_rng(0).standard_normal((_JUDGED, _JUDGED))
        cloud = noise[: len(centred), : len(centred)] * spreads
        return _divisibility(products) - _divisibility(cloud @ cloud.T)


def _divisibility(products: np.ndarray) -> float:
    """The mean of the graph's leading eigenvalues: each part that stands alone adds a 1."""
    # By direction from the centre, as rows near it would be everyone's neighbours.
    lengths = np.sqrt(np.diag(products)) + 1e-30
    cosines = products / lengths / lengths[:, None]
    np.fill_diagonal(cosines, -np.inf)
    count = min(_NEIGHBORS, len(products) // 8)
    links = np.zeros_like(cosines)
    np.put_along_axis(links, np.argsort(-cosines, axis=1, kind="stable")[:, :count], 1, axis=1)
    links += links.T
    scales = links.sum(axis=1) ** -0.5
    values = np.linalg.eigvalsh(links * scales * scales[:, None])
    return float(values[-1 - min(_MODES, len(products) // 10) : -1].mean())
