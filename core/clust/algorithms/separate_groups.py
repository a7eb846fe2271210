"""The small groups that a neighbour graph sets apart: rare groups, or bursts of near copies."""

from __future__ import annotations

import numpy as np

from clust.algorithms.blur import blurred
from clust.partitions import neighbor_graph
from clust.vectors.space import NEIGHBORS, Space

#: A group is set apart if its rows' nearest few stay within it, and little else leaves.
NEAREST_FEW, _MOST_LEAK = 7, 0.05
#: A smaller group needs a leap in distance. Chance makes large ones only among the very nearest.
_LEAP = 3
_LEAPS = (_LEAP ** np.arange(1, NEAREST_FEW + 1) ** -0.5).astype(np.float32)
#: A far-off row with fewer than this many times the usual copies is an outlier, not a group.
_FEWEST_COPIES = 5
#: In fewer dimensions, rows often lie close by chance.
_NARROWEST = 16
#: Bursts matter once they hold this share of the rows beyond one each.
_LEAST_SURPLUS = 0.25


def is_leap(neighbors: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Which edges leave a separate group, only because it is smaller than a neighbourhood."""
    return distances > _LEAP * np.maximum(distances[:, -1][neighbors], distances[:, :1])


def in_tiny_group(space: Space) -> np.ndarray:
    """Which rows keep to three or more, far closer to each other than such edges are long."""
    neighbors, distances = space.neighbors()
    is_jump = distances[:, 2:] > _LEAP**2 * distances[:, 1:-1]
    return (is_jump & is_leap(neighbors, distances)[:, 2:]).any(axis=1)


def lone_crowds(space: Space, counts: np.ndarray) -> tuple[int, ...]:
    """The rows that lie beyond all others and have many copies. Fewer must lie farther off."""
    if counts.max() < _FEWEST_COPIES:
        return ()
    neighbors, distances = space.neighbors()
    copies = counts / np.median(counts)
    leaps = np.where(copies > NEIGHBORS, _LEAP / 2, _LEAP)
    is_lone = distances[:, 0] > leaps * distances[neighbors[:, 0], -1]
    return tuple(np.flatnonzero(is_lone & (copies >= _FEWEST_COPIES)).tolist())


def set_apart(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """For each row, a number for its group and that group's size. A row in none is alone."""
    return space.shared("set apart", lambda: _set_apart(*blurred(space).neighbors()))


def is_mostly_apart(space: Space) -> bool:
    """Whether most rows lie in separate groups, as chance never has them in so many dimensions."""
    if len(space.projection.mean) < _NARROWEST or len(space) <= NEIGHBORS:
        return False
    sizes = set_apart(space)[1]
    return bool(np.mean((sizes > 1) & (sizes < len(space) / 2)) > 0.5)


def _set_apart(neighbors: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.sparse.csgraph import connected_components

    rows, few = np.arange(len(neighbors), dtype=np.int32), neighbors[:, :NEAREST_FEW]
    leaps = distances[:, 1 : NEAREST_FEW + 1] > _LEAPS * distances[:, :NEAREST_FEW]
    # An edge past a row's last leap turns back on the row.
    is_cut = leaps.any(axis=1, keepdims=True) & (leaps[:, ::-1].cumsum(1, np.int8)[:, ::-1] == 0)
    graph = neighbor_graph(np.where(is_cut, rows[:, None], few))
    graph.sum_duplicates()
    # Strong components ignore the edges that stray rows send into a group.
    group = connected_components(graph, connection="strong")[1]
    # A row on a group's fringe is nobody's neighbour, and a chance pair leaps: both join it.
    alone = np.flatnonzero(np.bincount(group)[group] <= 3)
    for _ in range(2):
        around = np.sort(group[few[alone]])
        agree = (around == around[:, NEAREST_FEW // 2, None]).sum(axis=1) >= NEAREST_FEW - 2
        group[alone[agree]] = around[agree, NEAREST_FEW // 2]
    sizes = np.bincount(group)
    looks = np.minimum(sizes - 1, NEIGHBORS)
    leaves = (group[neighbors] != group[:, None]) & (np.arange(NEIGHBORS) < looks[group, None])
    is_apart = (np.bincount(group, leaves.sum(axis=1)) < _MOST_LEAK * looks * sizes)[group]
    return np.where(is_apart, group, len(sizes) + rows), np.where(is_apart, sizes[group], 1)


class Bursts:
    """More groups than a search looks for. They fill the graph, and hide what lies above them."""

    def __init__(self, group: np.ndarray, is_inside: np.ndarray) -> None:
        self.is_inside = is_inside
        self.count = len(np.unique(group[is_inside]))
        own = np.where(is_inside, group, -1 - np.arange(len(group)))
        _, first, of_row = np.unique(own, return_index=True, return_inverse=True)
        #: One row of each burst, with all rows that are in none; and each row's place among those.
        self.rows = np.sort(first)
        self.owner = np.searchsorted(self.rows, first)[of_row]

    @classmethod
    def find(cls, space: Space, most_clusters: int) -> Bursts | None:
        if len(space.projection.mean) < _NARROWEST or len(space) < 10 * NEIGHBORS:
            return None
        group, sizes = set_apart(space)
        is_inside = (sizes > 1) & (sizes <= 4 * len(space) / most_clusters)
        count = np.sum(1 / sizes[is_inside])
        if round(count) <= most_clusters or is_inside.sum() - count < _LEAST_SURPLUS * len(space):
            return None
        return cls(group, is_inside)
