"""Rousseeuw's silhouette (1987) under the Euclidean distance, which needs every pair."""

import math
from collections.abc import Callable

import numpy as np

from clust.linalg import map_rows
from clust.partitions import compact

#: A sample keeps this many rows of even the smallest cluster.
_LEAST = 8


def mean_silhouette(
    vectors_of: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    most: int,
    counts: np.ndarray | None = None,
) -> float:
    """Of rows that each occur `counts` times, or of about `most` of them; NaN for one cluster."""
    labels = compact(labels)
    if not labels.any():
        return math.nan
    counts = np.ones(len(labels)) if counts is None else counts
    lengths, sizes = np.bincount(labels), np.bincount(labels, counts)
    order = np.argsort(labels.astype(np.min_scalar_type(len(sizes))), kind="stable")
    steps = np.minimum(-(-len(labels) // most), -(-lengths // _LEAST))
    places = np.arange(len(labels)) - (lengths.cumsum() - lengths).repeat(lengths)
    rows = order[places % steps.repeat(lengths) == 0]
    own, weights = labels[rows], counts[rows].astype(np.float32)
    seen, firsts = np.bincount(own, weights), np.flatnonzero(np.diff(own, prepend=-1))
    vectors = vectors_of(rows).astype(np.float64)
    squares = np.einsum("ij,ij->i", vectors, vectors)

    def silhouettes(some: np.ndarray) -> np.ndarray:
        gaps = -2 * vectors[some] @ vectors.T
        gaps += squares
        gaps += squares[some, None]
        gaps = np.sqrt(np.abs(gaps, dtype=np.float32)) * weights
        totals, mine = np.add.reduceat(gaps, firsts, axis=1), (np.arange(len(some)), own[some])
        inner = totals[mine] / np.maximum(seen[own[some]] - 1, 1)
        totals[mine] = np.inf
        outer = (totals / seen).min(axis=1)
        return (outer - inner) / np.maximum(np.maximum(inner, outer), 1e-30)

    each = map_rows(silhouettes, np.arange(len(rows)), 128) * (sizes[own] > 1)
    return float(np.average(each, weights=weights * (sizes / seen)[own]))
