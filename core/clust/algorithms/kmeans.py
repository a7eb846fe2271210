"""k-means whose result does not depend on the thread count."""

import numpy as np

from clust.kernels.jit import jit
from clust.partitions import cluster_means, nearest_row


def kmeans(
    vectors: np.ndarray,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    restarts: int = 1,
    max_iter: int = 100,
    seed_trials: int = 4,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The labels and centres of the tightest of `restarts` runs. No cluster is left empty.

    With `start`, there is one run, from those centres.
    """
    vectors = np.ascontiguousarray(vectors, np.float32)
    runs = []
    for _ in range(restarts if start is None else 1):
        draws = rng.random((n_clusters, seed_trials))
        centers = vectors[_spread_seeds(vectors, draws)] if start is None else start
        labels = _filled(nearest_row(centers, vectors), vectors, centers)
        for _ in range(max_iter):
            centers, before = cluster_means(vectors, labels), labels
            labels = _filled(nearest_row(centers, vectors), vectors, centers)
            if np.array_equal(labels, before):
                break
        runs.append((labels, centers))
    if len(runs) == 1:
        return runs[0]
    return min(runs, key=lambda run: _errors(vectors, *run).sum(dtype=np.float64))


def _errors(vectors: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    offsets = vectors - centers[labels]
    return np.einsum("ij,ij->i", offsets, offsets)


def _filled(labels: np.ndarray, vectors: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Start each empty cluster again at a row that fits its own cluster worst."""
    sizes = np.bincount(labels, minlength=len(centers))
    if empty := np.flatnonzero(sizes == 0).tolist():
        labels = labels.copy()
        for row in np.argsort(-_errors(vectors, labels, centers), kind="stable"):
            if sizes[labels[row]] > 1:
                sizes[labels[row]] -= 1
                labels[row] = empty.pop()
                if not empty:
                    break
    return labels


@jit(fastmath=True)
def _spread_seeds(vectors: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007), with a row of uniform `draws` a seed."""
    count, width = vectors.shape
    seeds = np.empty(len(draws), np.int64)
    nearest = np.full(count, 1e30, np.float32)
    tried, kept, running = nearest.copy(), nearest.copy(), np.empty(count)
    for step in range(len(draws)):
        total = 0.0
        for row in range(count):
            total += nearest[row]
            running[row] = total
        least = 1e300
        for draw in draws[step]:
            seed = min(np.searchsorted(running, draw * total), count - 1)
            cost = 0.0
            for row in range(count):
                squared = np.float32(0)
                for column in range(width):
                    squared += (vectors[row, column] - vectors[seed, column]) ** 2
                tried[row] = min(nearest[row], squared)
                cost += tried[row]
            if cost < least:
                least, seeds[step] = cost, seed
                tried, kept = kept, tried
        nearest, kept = kept, nearest
    return seeds
