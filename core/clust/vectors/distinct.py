"""Reduces rows to the distinct ones, so that neither copies nor order can sway a result."""

from dataclasses import dataclass

import numpy as np

from clust.linalg import map_rows


@dataclass(frozen=True, eq=False)
class DistinctRows:
    #: For each distinct row, the first item that has it.
    first: np.ndarray
    #: For each item, its distinct row.
    of_item: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.of_item)

    @classmethod
    def each_alone(cls, count: int) -> "DistinctRows":
        return cls(np.arange(count), np.arange(count))


def distinct_rows(values: np.ndarray) -> DistinctRows:
    """The distinct rows, in an order that depends on their content alone."""
    _, first, of_item = np.unique(map_rows(row_hashes, values), True, True)
    return DistinctRows(first, of_item)


def equal_rows(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each of `values`, the place of its equal among the `known` rows, or -1."""
    theirs, ours = map_rows(row_hashes, known), map_rows(row_hashes, values)
    order = np.argsort(theirs, kind="stable")
    places = order[np.searchsorted(theirs, ours, sorter=order).clip(max=len(order) - 1)]
    return np.where(theirs[places] == ours, places, -1)


def row_hashes(rows: np.ndarray) -> np.ndarray:
    """64 bits a row: a false match among ten million rows has a chance of 3 in a million."""
    # Adding zero turns -0.0 into 0.0, and float64 gives every dtype the same bits.
    bits = np.add(rows, 0.0, dtype=np.float64, order="C").view(np.uint64)
    salts = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    bits ^= salts
    return scrambled(bits).sum(axis=1)


def scrambled(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, in place: every input bit sways every output bit."""
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return bits
