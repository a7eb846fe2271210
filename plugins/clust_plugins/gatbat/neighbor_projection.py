"""Learns the directions in which neighbours agree."""

import numpy as np
from scipy import sparse

from clust import Space
from clust.algorithms.graph import average_over
from clust.linalg import cross_product, map_rows, row_lengths, unit_rows
from clust.threads import serial_blas

#: The later principal axes cost more than they add.
_LEADING = 128


def agreed_directions(space: Space, graph: sparse.csr_array, width: int) -> np.ndarray:
    """The rows in the `width` directions that vary much overall and little between neighbours.

    This is discriminant analysis with neighbourhoods in the place of classes, solved exactly. It
    mutes what differs inside a group, such as pose and background. The rows come out at a root
    mean square length of 1.
    """
    vectors, by_direction = space.vectors[:, : max(_LEADING, 2 * width)], space.distance == "cosine"
    count, dimensions = vectors.shape
    vectors = vectors - vectors.mean(axis=0)
    weighted = vectors * graph.sum(axis=1)[:, None]
    shared = cross_product(weighted, average_over(graph, vectors, 2))
    shared = (shared + shared.T) / 2
    noise = cross_product(weighted, vectors) - shared
    # Few rows, or a column that takes few values, would otherwise look free of noise.
    ridge = ((0.1 if by_direction else 1.0) + dimensions / count) * np.trace(noise) / dimensions
    ridge = max(ridge, 0) + 1e-5 * np.trace(shared + noise) + 1e-30
    with serial_blas:
        whiten = np.linalg.inv(np.linalg.cholesky(noise + ridge * np.eye(dimensions))).T
        ratios, turn = np.linalg.eigh(whiten.T @ shared @ whiten)
        ratios, turn = np.maximum(ratios[::-1][:width], 1e-6), turn[:, ::-1][:, :width]
        axes = whiten @ turn * (ratios / (1 + ratios)) ** 0.75
    axes = (axes / np.abs(axes).max()).astype(np.float32)
    projected = map_rows(lambda rows: rows @ axes, vectors)
    if by_direction:
        return unit_rows(projected)
    return projected / (np.sqrt(np.mean(row_lengths(projected) ** 2)) or np.float32(1))
