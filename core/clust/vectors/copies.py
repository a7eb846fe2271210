"""Finds the items that repeat an earlier one. In doubt, two items are different."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from clust.analysis.outliers import fitted_distances
from clust.api.features import Features
from clust.api.items import Images, Items, Table
from clust.vectors.distinct import DistinctRows
from clust.vectors.space import NEIGHBORS

#: In fewer dimensions, different things are often measured alike.
_NARROWEST_VECTOR = 16
#: How close a pair must lie to be considered, as a share of the neighbourhood's radius.
_CLOSE_VECTORS, _CLOSE_ARRAY_PICTURES, _CLOSE_FILES = 0.15, 0.3, 0.65
#: The false pairs of vectors to expect in a whole input.
_CHANCE = 1e-3
#: Among so few pictures, the radius says nothing.
_FEW_PICTURES = 50
_PARTNERS = 8


def find_duplicates(items: Items, encoded: Features, rows: DistinctRows) -> np.ndarray:
    """For each item, the first that it repeats, or -1. `encoded` holds the distinct `rows`."""
    if isinstance(items, Table):
        return _equal_cells(items, rows)
    if isinstance(items, Images):
        from clust.inputs.images.same_picture import Likeness

        likeness = Likeness(items)
        pairs = np.concatenate([_equal_pairs(rows), _picture_pairs(items, encoded, rows)])
        return _group(likeness.matching(pairs), len(items), likeness.same)
    # Equal vectors need no second look, so only the first of each is grouped.
    original = _group(_vector_pairs(encoded, rows), len(items), lambda *_: True)
    first = rows.first[rows.of_item]
    return _unless_itself(np.where(original[first] >= 0, original[first], first))


def _unless_itself(first: np.ndarray) -> np.ndarray:
    return np.where(first == np.arange(len(first)), -1, first)


def _equal_pairs(rows: DistinctRows) -> np.ndarray:
    first = _unless_itself(rows.first[rows.of_item])
    return np.column_stack([np.arange(len(first)), first])[first >= 0]


def _equal_cells(table: Table, rows: DistinctRows) -> np.ndarray:
    """Rows that agree in every column but a serial number.

    Equal vectors are not enough: the encoder fills blanks, and leaves names and notes out.
    """
    shared = np.flatnonzero(rows.counts[rows.of_item] > 1)
    first = np.arange(len(table))
    if len(shared):
        keys = rows.of_item[shared]
        for _, cells in table.frame.items():
            if not (cells.dtype.kind in "iuf" and cells.is_unique):
                codes = cells.iloc[shared].factorize(use_na_sentinel=False)[0]
                keys = np.unique(keys * len(shared) + codes, return_inverse=True)[1]
        _, earliest, of_row = np.unique(keys, return_index=True, return_inverse=True)
        first[shared] = shared[earliest[of_row]]
    return _unless_itself(first)


def _vector_pairs(encoded: Features, rows: DistinctRows) -> np.ndarray:
    """Pairs that lie closer than chance allows, given how many dimensions the rows really fill."""
    if encoded.values.shape[1] < _NARROWEST_VECTOR or len(encoded) <= NEIGHBORS:
        return np.empty((0, 2), np.intp)
    neighbors, distances = encoded.space.neighbors(NEIGHBORS)
    exponent = _inverse_dimension(neighbors, distances)[:, None]
    limit = np.minimum(_CLOSE_VECTORS, (_CHANCE / neighbors.size) ** exponent)

    def are_close(distances: np.ndarray) -> np.ndarray:
        radius = distances.max(axis=1, keepdims=True)
        return distances < limit * np.minimum(radius, np.median(radius))

    if (close := are_close(distances)).any():
        # The reference space drops minor directions, in which a pair may still differ.
        close &= are_close(fitted_distances(encoded.space, encoded.values))
    return _item_pairs(rows, neighbors, close)


def _inverse_dimension(neighbors: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """One over the dimensions that the rows fill, overall or around each row if fewer there.

    After Levina and Bickel (2004), but without the nearest neighbours, which may be copies.
    """
    gaps = np.log((distances[:, -1:] + 1e-30) / (distances + 1e-30))
    middle = NEIGHBORS // 2
    own = gaps[:, middle] / np.sum(1 / np.arange(middle + 1, NEIGHBORS))
    return np.maximum(own[neighbors].mean(axis=1), gaps[:, 1:-1].mean())


def _picture_pairs(images: Images, encoded: Features, rows: DistinctRows) -> np.ndarray:
    """The pairs whose pixels are worth comparing. Only files can have been resized."""
    from clust.inputs.images.items import ImageFiles

    neighbors, distances = encoded.space.neighbors(NEIGHBORS)
    if len(encoded) <= _FEW_PICTURES:
        close = np.ones(neighbors.shape, bool)
    else:
        limit = _CLOSE_FILES if isinstance(images, ImageFiles) else _CLOSE_ARRAY_PICTURES
        close = distances < limit * np.maximum(distances[:, -1:], np.median(distances[:, -1]))
    return _item_pairs(rows, neighbors[:, :_PARTNERS], close[:, :_PARTNERS])


def _item_pairs(rows: DistinctRows, neighbors: np.ndarray, close: np.ndarray) -> np.ndarray:
    """(later, earlier) items, each pair once."""
    row, place = np.nonzero(close)
    ends = rows.first[np.column_stack([row, neighbors[row, place]])]
    return np.unique(np.sort(ends, axis=1)[:, ::-1], axis=0)


def _group(pairs: np.ndarray, count: int, same: Callable[[int, int], bool]) -> np.ndarray:
    """Each item's original, which it must match itself: the frames of a film form no chain."""
    original = np.full(count, -1)
    for later, earlier in sorted(pairs.tolist()):
        if original[later] < 0:
            if original[earlier] < 0:
                original[later] = earlier
            elif same(later, original[earlier]):
                original[later] = original[earlier]
    return original
