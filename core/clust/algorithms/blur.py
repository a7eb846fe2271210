"""Blurs columns that take few values, so that the gaps between those are not taken for groups."""

import numpy as np

from clust.linalg import map_rows, spaced_rows
from clust.vectors.distinct import distinct_rows
from clust.vectors.space import WIDTH, Space, step_noise

_MOST_VALUES = 24
#: Steps under this share of the widest do not break up its islands.
_SLIGHT = 0.3


def blurred(space: Space) -> Space:
    """The space in which to look for groups: `space` itself, unless it has such columns."""

    def build() -> Space | None:
        if space.distance == "cosine" or space.values.shape[1] > WIDTH:
            return None
        steps = _column_steps(space.projection.scaled(spaced_rows(space.values)))
        if not steps.any():
            return None
        rows = map_rows(lambda v: space.projection.scaled(v) + step_noise(v, steps), space.values)
        return Space.fit(rows.astype(np.float32), "euclidean")

    return space.shared("blurred", build) or space


def _column_steps(rows: np.ndarray) -> np.ndarray:
    """For each column of these distinct rows that needs blurring, its usual gap; else 0.

    None does unless rows often agree in all such columns, as only then do they form islands.
    """
    gaps = np.diff(np.sort(spaced_rows(rows, 2000), axis=0), axis=0)
    stepped = np.flatnonzero((gaps > 0).sum(axis=0) < min(_MOST_VALUES, len(rows) / 5))
    steps = np.zeros(rows.shape[1])
    for column in stepped:
        if len(found := gaps[gaps[:, column] > 0, column]):
            steps[column] = np.quantile(found, 0.5, method="lower")
    if not steps.any():
        return steps
    islands = distinct_rows(rows[:, steps >= _SLIGHT * steps.max()]).counts
    return steps * (islands[islands >= 5].sum() > len(rows) / 4)
