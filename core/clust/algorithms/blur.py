"""Blurs columns that take few values, so that the gaps between those are not taken for groups."""

import numpy as np

from clust.linalg import map_rows, spaced_rows
from clust.vectors.distinct import distinct_rows
from clust.vectors.space import WIDTH, Space, step_noise

_MOST_VALUES = 24
#: Steps under this share of the widest do not break up its islands.
_SLIGHT = 0.3
_FEWEST_RUNGS = 5


def blurred(space: Space) -> Space:
    """The space in which to look for groups: `space` itself, unless it has such columns."""

    def build() -> Space | None:
        if space.distance == "cosine" or space.values.shape[1] > WIDTH:
            return None
        sample = space.projection.scaled(spaced_rows(space.values))
        ordered = np.sort(spaced_rows(sample, 2000), axis=0)
        steps, ladders = _column_steps(sample, ordered), _ladders(ordered)
        if not steps.any() and not ladders:
            return None

        def blur(values: np.ndarray) -> np.ndarray:
            rows = space.projection.scaled(values)
            own = np.tile(steps, (len(rows), 1))
            for column, (rungs, gaps) in ladders.items():
                own[:, column] = np.interp(rows[:, column], rungs, gaps)
            return rows + step_noise(values, own)

        rows = map_rows(blur, space.values)
        return Space.fit(rows.astype(np.float32), "euclidean")

    return space.shared("blurred", build) or space


def _column_steps(rows: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """For each column of these distinct rows that needs blurring, its usual gap; else 0.

    None does unless rows often agree in all such columns, as only then do they form islands.
    """
    gaps = np.diff(ordered, axis=0)
    stepped = np.flatnonzero((gaps > 0).sum(axis=0) < min(_MOST_VALUES, len(rows) / 5))
    steps = np.zeros(rows.shape[1])
    for column in stepped:
        if len(found := gaps[gaps[:, column] > 0, column]):
            steps[column] = np.quantile(found, 0.5, method="lower")
    if not steps.any():
        return steps
    islands = distinct_rows(rows[:, steps >= _SLIGHT * steps.max()]).counts
    return steps * (islands[islands >= 5].sum() > len(rows) / 4)


def _ladders(ordered: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each column of counts on a log scale, its lowest values and the gap above each.

    Its gaps narrow steadily from the lowest value on, so no one step suits them all.
    """
    ladders = {}
    for column in np.flatnonzero(ordered[0] == ordered[len(ordered) // 20]):
        rungs = np.unique(ordered[:, column])
        gaps = np.diff(rungs)
        narrows = (gaps[1:] < 0.99 * gaps[:-1]) & (gaps[1:] > 0.5 * gaps[:-1])
        if (count := np.r_[narrows, False].argmin() + 1) >= _FEWEST_RUNGS:
            ladders[int(column)] = rungs[:count], gaps[:count]
    return ladders
