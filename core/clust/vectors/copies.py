"""Finds the items that repeat an earlier one, among those whose vectors lie close."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from clust.threads import map_blocks
from clust.vectors.distinct import DistinctRows
from clust.vectors.space import NEIGHBORS, Space

#: In fewer dimensions, different things are often measured alike.
_NARROWEST = 16
#: How close a pair must lie on its vectors' word alone, as a share of the neighbourhood's radius.
_CLOSE = 0.15
#: The false pairs to expect in a whole input.
_CHANCE = 1e-3
#: Among so few items, the radius says nothing.
_FEW = 50
_PARTNERS = 8


@dataclass(frozen=True, eq=False)
class Lookalikes:
    """Three tests of sameness. Each gives, for every item, the first that it repeats, or -1."""

    #: Of the distinct `rows`.
    space: Space
    rows: DistinctRows

    def equal(self, columns: Iterable[np.ndarray] = ()) -> np.ndarray:
        """Equal vectors, and equal codes in each of `columns`."""
        shared = np.flatnonzero(self.rows.counts[self.rows.of_item] > 1)
        original = np.full(len(self.rows.of_item), -1)
        if len(shared):
            keys = self.rows.of_item[shared]
            for codes in columns:
                keys = np.unique(keys * len(original) + codes[shared], return_inverse=True)[1]
            _, earliest, of_row = np.unique(keys, return_index=True, return_inverse=True)
            original[shared] = shared[earliest[of_row]]
            original[shared[earliest]] = -1
        return original

    def confirmed(self, distance: float, same: Callable[[int, int], bool]) -> np.ndarray:
        """Vectors that are equal, or within `distance` of the radius, and items that are `same`."""
        first = self.equal()
        pairs = np.column_stack([np.arange(len(first)), first])[first >= 0]
        if distance and len(self.space) > 1:
            neighbors, distances = self.space.neighbors()
            radius = np.maximum(distances[:, -1:], np.median(distances[:, -1]))
            close = (distances < distance * radius) | (len(self.space) <= _FEW)
            pairs = np.concatenate([pairs, self._pairs(neighbors, close[:, :_PARTNERS])])

        def block(start: int, stop: int) -> np.ndarray:
            return np.array([same(*pair) for pair in pairs[start:stop].tolist()], bool)

        return self._grouped(pairs[np.concatenate(map_blocks(block, len(pairs), 16))], same)

    def beyond_chance(self) -> np.ndarray:
        """Vectors that lie closer than chance allows, given the dimensions that the rows fill."""
        first = self.equal()
        if self.space.values.shape[1] < _NARROWEST or len(self.space) <= NEIGHBORS:
            return first
        neighbors, distances = self.space.neighbors()
        exponent = _inverse_dimension(neighbors, distances)[:, None]
        limit = np.minimum(_CLOSE, (_CHANCE / neighbors.size) ** exponent)

        def are_close(distances: np.ndarray) -> np.ndarray:
            radius = distances.max(axis=1, keepdims=True)
            return distances < limit * np.minimum(radius, np.median(radius))

        if (close := are_close(distances)).any():
            # The space drops minor directions, in which a pair may still differ.
            close &= are_close(self.space.full_distances())
        near = self._grouped(self._pairs(neighbors, close), lambda *_: True)
        near = near[self.rows.first[self.rows.of_item]]
        return np.where(near >= 0, near, first)

    def _pairs(self, neighbors: np.ndarray, close: np.ndarray) -> np.ndarray:
        """(later, earlier) items, each pair once."""
        row, place = np.nonzero(close)
        ends = self.rows.first[np.column_stack([row, neighbors[row, place]])]
        return np.unique(np.sort(ends, axis=1)[:, ::-1], axis=0)

    def _grouped(self, pairs: np.ndarray, same: Callable[[int, int], bool]) -> np.ndarray:
        """An item must match its original itself: the frames of a film form no chain."""
        original = np.full(len(self.rows.of_item), -1)
        for later, earlier in sorted(pairs.tolist()):
            if original[later] < 0:
                if original[earlier] < 0:
                    original[later] = earlier
                elif same(later, original[earlier]):
                    original[later] = original[earlier]
        return original


def _inverse_dimension(neighbors: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """One over the dimensions that the rows fill, overall or around each row if fewer there.

    After Levina and Bickel (2004), but without the nearest neighbours, which may be copies.
    """
    gaps = np.log((distances[:, -1:] + 1e-30) / (distances + 1e-30))
    middle = NEIGHBORS // 2
    own = gaps[:, middle] / np.sum(1 / np.arange(middle + 1, NEIGHBORS))
    return np.maximum(own[neighbors].mean(axis=1), gaps[:, 1:-1].mean())
