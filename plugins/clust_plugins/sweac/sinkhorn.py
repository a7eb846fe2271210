"""The `sinkhorn` assigner: k-means whose clusters have given sizes."""

import dataclasses
import math
from typing import Self

import numpy as np

from clust import Assigner, Assignment, Context, Features, InputError, option
from clust.algorithms.kmeans import kmeans
from clust.kernels import sinkhorn
from clust.linalg import map_rows
from clust.partitions import cluster_means

#: Each stage starts from the last one's codes, at a third of their softness.
_STAGES, _COOLING, _ITERATIONS = 7, 1 / 3, 15


class Sinkhorn(Assigner):
    """Compact clusters of equal or stated sizes.

    As in k-means, centres and labels take turns, but optimal transport deals out the items
    (Cuturi, 2013). Sizes are met to the item, except that exact duplicates stay together.
    """

    sizes: str | None = option(None, "Counts or shares, as in 50,30,20; by default all are equal")
    restarts: int = option(3, "Runs, of which the tightest is kept", low=1)
    max_iter: int = option(30, "The most steps in a run", low=1)

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        return 32 * n_rows * n_clusters

    def quick(self) -> Self:
        return self.replace(restarts=1, max_iter=min(self.max_iter, 2))

    def check(self, context: Context) -> None:
        count, asked = len(self._stated()), context.asked_clusters
        if count and asked and not asked[0] <= count <= asked[1]:
            raise InputError(f"sinkhorn.sizes names {count} clusters. Give -k {count}.")

    def cluster_range(self, n_items: int) -> tuple[int, int] | None:
        count = len(self._stated())
        return (count, count) if count else None

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        n_clusters, vectors = context.n_clusters, features.space.vectors
        shares = self._stated() or [1.0] * n_clusters
        self.check(dataclasses.replace(context, asked_clusters=(n_clusters, n_clusters)))
        counts = np.ones(len(vectors), np.int64) if context.counts is None else context.counts
        sizes, rng = apportion(np.array(shares), int(counts.sum())), context.rng()
        runs = [self._run(vectors, counts, sizes, rng) for _ in range(self.restarts)]
        return Assignment(min(runs, key=lambda run: run[0])[1])

    def _run(
        self, vectors: np.ndarray, counts: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """The summed squared error and the labels."""
        labels, centers = kmeans(vectors, len(sizes), rng, restarts=3, max_iter=self.max_iter)
        # The largest size goes to the largest of the free clusters, and so on down.
        sizes = np.sort(sizes)[np.bincount(labels, counts).argsort(kind="stable").argsort()]
        rows, best = np.repeat(np.arange(len(vectors)), counts), (math.inf, labels)
        for _ in range(self.max_iter):
            costs = _squared_distances(vectors, centers)
            labels = deal(_preferences(costs[rows], sizes)[np.cumsum(counts) - 1], counts, sizes)
            error = float(costs[rows, labels[rows]].sum(dtype=np.float64))
            if error >= best[0] * (1 - 1e-4):
                break
            best, centers = (error, labels), cluster_means(vectors[rows], labels[rows])
        return best

    def _stated(self) -> list[float]:
        if self.sizes is None:
            return []
        try:
            shares = [float(part) for part in self.sizes.split(",")]
        except ValueError:
            shares = []
        if not (shares and all(0 < share < math.inf for share in shares)):
            raise InputError(
                f"sinkhorn.sizes must be positive numbers, as in 50,30,20, not {self.sizes!r}."
            )
        return shares


def apportion(shares: np.ndarray, total: int) -> np.ndarray:
    """Whole sizes of at least 1 that sum to `total`, as near to `shares` as can be."""
    exact = shares / shares.sum() * total
    sizes = np.maximum(np.round(exact), 1).astype(np.int64)
    while excess := int(np.sign(sizes.sum() - total)):
        sizes[np.where(sizes - excess > 0, excess * (sizes - exact), -np.inf).argmax()] -= excess
    return sizes


def deal(preferences: np.ndarray, counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Labels that fill each cluster to its size. A row stands for `counts` items.

    Each row asks for its best cluster with room, which takes first those that would lose most
    elsewhere.
    """
    labels, room = np.full(len(counts), -1, np.int32), sizes.copy()
    while len(waiting := np.flatnonzero(labels < 0)):
        options = np.where(room > 0, preferences[waiting], preferences.min() - 1)
        wanted, (second, first) = options.argmax(axis=1), np.partition(options, -2)[:, -2:].T
        order = np.lexsort((second - first, -counts[waiting], wanted))
        rows, wanted = waiting[order], wanted[order]
        before = np.cumsum(counts[rows]) - counts[rows]
        fits = before - before[np.searchsorted(wanted, wanted)] < room[wanted]
        labels[rows[fits]] = wanted[fits]
        np.subtract.at(room, wanted[fits], counts[rows[fits]])
    # Duplicates that overfill some clusters can leave none for another.
    for empty in np.flatnonzero(room == sizes):
        can_move = np.bincount(labels)[labels] > 1
        labels[np.where(can_move, preferences[:, empty], -np.inf).argmax()] = empty
    return labels


def _squared_distances(vectors: np.ndarray, centers: np.ndarray) -> np.ndarray:
    def block(rows: np.ndarray) -> np.ndarray:
        lengths = np.square(rows).sum(axis=1, keepdims=True) + np.square(centers).sum(axis=1)
        return np.maximum(lengths - 2 * rows @ centers.T, 0)

    return map_rows(block, vectors)


def _preferences(costs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The logs of nearly hard transport codes. Where those underflow, the costs still rank."""
    excess = costs - costs.min(axis=1, keepdims=True)
    scores = plain = -excess / (excess.mean() or 1)
    for _ in range(_STAGES):
        codes = sinkhorn(scores, epsilon=_COOLING, n_iters=_ITERATIONS, column_mass=sizes)
        scores = np.log(np.maximum(codes, 1e-30))
    return scores + plain
