"""Every distance in float64, a chunk of queries at a time. Always exact."""

import numpy as np

from clust.kernels.arrays import require_finite, squared_distances
from clust.threads import map_blocks

_PAIRS_PER_CHUNK = 1 << 21


def _on_sphere(x: np.ndarray) -> np.ndarray:
    """Unit rows. A row of zeros points along an extra axis, at a right angle to the rest."""
    norms = np.linalg.norm(x, axis=1, keepdims=True)
    return np.hstack([x / np.where(norms > 0, norms, 1), norms == 0])


def search(
    x: np.ndarray, queries: np.ndarray | None, *, k: int, cosine: bool, **_: object
) -> tuple[np.ndarray, np.ndarray]:
    points = x.astype(np.float64)
    asked = points if queries is None else queries.astype(np.float64)
    require_finite("x or queries", points, asked)
    if cosine:
        points, asked = _on_sphere(points), _on_sphere(asked)
    indices = np.empty((len(asked), k), np.int32)
    distances = np.empty((len(asked), k), np.float32)

    def fill(start: int, stop: int) -> None:
        for row, squares in enumerate(squared_distances(asked[start:stop], points), start):
            if queries is None:
                squares[row] = np.inf
            near = np.flatnonzero(squares <= np.partition(squares, k - 1)[k - 1])
            near = near[np.argsort(squares[near], kind="stable")[:k]]
            indices[row] = near
            distances[row] = squares[near] / 2 if cosine else np.sqrt(squares[near])

    map_blocks(fill, len(asked), max(1, _PAIRS_PER_CHUNK // len(points)))
    return indices, distances
