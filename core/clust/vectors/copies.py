"""Finds the items that repeat another, among those whose vectors lie close."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from clust.errors import UnreadableItemError
from clust.threads import map_blocks, map_ordered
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
#: How close an edited copy must lie, as a share of the radius.
_EDITED = 0.85
#: The search for those ends once this share of the items, in pairs, has passed without a find.
_PATIENCE = 0.15

Same = Callable[[int, int], bool]
Merit = Callable[[int], tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Lookalikes:
    """Tests of sameness. Each gives, for every item, the one that it repeats, or -1."""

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

    def confirmed(
        self,
        distance: float,
        same: Same,
        digest: Callable[[int], bytes] | None = None,
        merit: Merit | None = None,
    ) -> np.ndarray:
        """Vectors that are equal, or within `distance` of the radius, and items that are `same`.

        The original is the copy of the highest `merit`, and among equals the first.
        """
        pairs = [_linked(self.equal())]
        if digest:
            # The first item with some vector may be unlike all the others that have it.
            codes, seen = np.zeros(len(self.rows.of_item), int), dict[bytes, int]()
            for item in np.unique(pairs[0]).tolist():
                with suppress(UnreadableItemError):
                    codes[item] = seen.setdefault(digest(item), item)
            pairs.append(_linked(self.equal([codes])))
        if distance and len(self.space) > 1:
            neighbors, distances = self.space.neighbors()
            radius = np.maximum(distances[:, -1:], np.median(distances[:, -1]))
            close = (distances < distance * radius) | (len(self.space) <= _FEW)
            pairs.append(self._pairs(neighbors, close[:, :_PARTNERS]))
        return self._grouped(_passing(np.unique(np.concatenate(pairs), axis=0), same), same, merit)

    def edited(self, duplicate_of: np.ndarray, same: Same, merit: Merit) -> np.ndarray:
        """Among the items that are no duplicates: near vectors, and items that are `same`."""
        pairs = np.concatenate([_linked(self.equal()), self._closest_first()])
        pairs = np.sort(np.where(duplicate_of[pairs] < 0, pairs, duplicate_of[pairs]), axis=1)
        pairs = pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        found, step = [pairs[:0]], max(12, int(_PATIENCE * len(duplicate_of)))
        for start in range(0, len(pairs), step):
            found.append(_passing(pairs[start : start + step], same))
            if not len(found[-1]):
                break
        return self._grouped(np.concatenate(found), same, merit)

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

    def _closest_first(self) -> np.ndarray:
        """Each row with its nearest two, by their distance as a share of their neighbourhoods'."""
        neighbors, distances = self.space.neighbors()
        if not neighbors.size:
            return np.empty((0, 2), int)
        radius, nearest = distances[:, -1] + 1e-30, neighbors[:, :2]
        shares = distances[:, :2] / np.sqrt(radius[:, None] * radius[nearest])
        row, place = np.unravel_index(np.argsort(shares, None, kind="stable"), shares.shape)
        pairs = np.column_stack([row, nearest[row, place]])
        return self.rows.first[pairs[shares[row, place] < _EDITED]]

    def _pairs(self, neighbors: np.ndarray, close: np.ndarray) -> np.ndarray:
        """(later, earlier) items, each pair once."""
        row, place = np.nonzero(close)
        ends = self.rows.first[np.column_stack([row, neighbors[row, place]])]
        return np.unique(np.sort(ends, axis=1)[:, ::-1], axis=0)

    def _grouped(self, pairs: np.ndarray, same: Same, merit: Merit | None = None) -> np.ndarray:
        """An item must match its original itself: the frames of a film form no chain."""
        partners = defaultdict(list)
        for one, other in pairs.tolist():
            partners[one].append(other)
            partners[other].append(one)
        order = sorted(partners)
        if merit:
            merits = dict(zip(order, map_ordered(merit, order, ahead=32), strict=True))
            order.sort(key=merits.__getitem__, reverse=True)
        original, is_placed = np.full(len(self.rows.of_item), -1), set[int]()
        for best in order:
            if best in is_placed:
                continue
            is_placed.add(best)
            group = [best]
            for member in group:
                for item in partners[member]:
                    if item not in is_placed and (member == best or same(item, best)):
                        original[item] = best
                        is_placed.add(item)
                        group.append(item)
        return original


def _linked(original: np.ndarray) -> np.ndarray:
    return np.column_stack([np.arange(len(original)), original])[original >= 0]


def _passing(pairs: np.ndarray, same: Same) -> np.ndarray:
    def block(start: int, stop: int) -> np.ndarray:
        return np.array([same(*pair) for pair in pairs[start:stop].tolist()], bool)

    return pairs[np.concatenate(map_blocks(block, len(pairs), 16))]


def _inverse_dimension(neighbors: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """One over the dimensions that the rows fill, overall or around each row if fewer there.

    After Levina and Bickel (2004), but without the nearest neighbours, which may be copies.
    """
    gaps = np.log((distances[:, -1:] + 1e-30) / (distances + 1e-30))
    middle = NEIGHBORS // 2
    own = gaps[:, middle] / np.sum(1 / np.arange(middle + 1, NEIGHBORS))
    return np.maximum(own[neighbors].mean(axis=1), gaps[:, 1:-1].mean())
