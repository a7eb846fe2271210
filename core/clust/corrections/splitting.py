"""Parts a set of rows in two."""

import numpy as np

from clust.algorithms.kmeans import kmeans
from clust.engine.model import Model
from clust.linalg import spaced_rows
from clust.partitions import nearest_row

_MOST_ROWS = 4000


def halves(model: Model, rows: np.ndarray) -> np.ndarray:
    """For each of at least two distinct `rows`, its side. Neither side is empty."""
    vectors = model.reference.vectors
    seen = spaced_rows(rows, _MOST_ROWS)
    labels, centers = kmeans(vectors[seen], 2, np.random.default_rng(0), restarts=4, max_iter=30)
    sides = nearest_row(centers, vectors[rows])
    sides[np.searchsorted(rows, seen)] = labels
    return sides.astype(bool)
