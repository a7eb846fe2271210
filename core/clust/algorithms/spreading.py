"""Gives every row the group of a few anchor rows."""

import numpy as np
from scipy import sparse

from clust.algorithms.graph import fuzzy_graph
from clust.threads import serial_blas
from clust.vectors.space import Space

_WIDTH, _STEPS, _ROUNDS = 128, 30, 8
#: The regression's share in the first guess, and that guess's weight at the start and later on.
_LINEAR, _FIRST, _LASTING = 0.45, 8.0, 1.4
#: The weights of the discriminant and of the neighbours, and the anchors' share in a centre.
_DISCRIMINANT, _NEIGHBORS, _ANCHORED = 2.0, 2.0, 0.25
#: From 0 to 1: how far the groups are pushed towards one size.
_EVEN = 0.5


def spread(space: Space, anchors: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """For each row, its group. `anchors` (N,) has the known ones, each group at least once, or -1.

    `odds` (N, K) is a prior, as a logarithm. A second pass also links the rows that are neighbours
    once the directions in which the groups vary inside count less.
    """
    rows = np.flatnonzero(anchors >= 0)
    known = np.eye(odds.shape[1], dtype=np.float32)[anchors[rows]]
    vectors, graph = space.vectors[:, :_WIDTH], fuzzy_graph(space)
    with serial_blas:
        shares = _shares(vectors, graph, rows, known, odds)
        variances, axes = np.linalg.eigh(_Moments(vectors, rows, known).within(shares, 1 / 3)[1])
        evened = vectors @ (axes / np.sqrt(variances)).astype(np.float32)
    graph = graph / 2 + fuzzy_graph(Space.fit(evened, space.distance))
    with serial_blas:
        return np.asarray(_shares(vectors, graph, rows, known, odds).argmax(axis=1))


def _shares(
    vectors: np.ndarray,
    graph: sparse.csr_array,
    rows: np.ndarray,
    known: np.ndarray,
    odds: np.ndarray,
) -> np.ndarray:
    """(N, K). A discriminant and the neighbours' votes refine a first guess in turn."""
    degrees = graph.sum(axis=1) + 1e-12
    walk = (sparse.diags_array(1 / degrees) @ graph).astype(np.float32)
    vectors = vectors + walk @ vectors
    vectors -= vectors.mean(axis=0)
    weights = known / known.sum(axis=0)
    guess = _standard(
        (1 - _LINEAR) * _standard(_poisson(walk, degrees, rows, weights))
        + _LINEAR * _standard(_regression(vectors, rows, weights))
    )
    moments, shares = _Moments(vectors, rows, known), _balanced(_FIRST * guess + odds)
    # Wide rows are not as many independent witnesses as they have columns.
    trust = _DISCRIMINANT / max(1, vectors.shape[1] / 8) ** 0.5
    for _ in range(_ROUNDS):
        shares[rows] = known
        centers, scatter = moments.within(shares, 0.02)
        centers += _ANCHORED * (moments.anchored - centers)
        directions = np.linalg.solve(scatter, centers.T).astype(np.float32)
        nearness = vectors @ directions - (centers.T * directions).sum(axis=0) / 2
        votes = np.log(walk @ shares + 0.02 / known.shape[1])
        shares = _balanced(trust * nearness + _NEIGHBORS * votes + _LASTING * guess + odds)
    shares[rows] = known
    return shares


class _Moments:
    def __init__(self, vectors: np.ndarray, rows: np.ndarray, known: np.ndarray) -> None:
        self._vectors, self._total = vectors, vectors.T @ vectors
        #: The mean of each group's anchors.
        self.anchored = (known / known.sum(axis=0)).T @ vectors[rows]
        # Whatever the anchors of one group differ in does not matter to the user.
        offsets = vectors[rows] - known @ self.anchored
        self._ignored = offsets.T @ offsets / sum(offsets.shape)

    def within(self, shares: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
        """The groups' centres, and the covariance about them."""
        sizes = shares.sum(axis=0)
        centers = shares.T @ self._vectors / sizes[:, None]
        scatter = (self._total - (centers.T * sizes) @ centers) / len(shares) + self._ignored
        floor = shrinkage * scatter.trace() + 1e-5 * self._total.trace() / len(shares) + 1e-20
        return centers, (1 - shrinkage) * scatter + floor / len(scatter) * np.eye(len(scatter))


def _poisson(
    walk: sparse.csr_array, degrees: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Poisson learning (Calder et al., 2020): an anchor is a source for its group, else a sink."""
    sources = (weights - weights.mean(axis=1, keepdims=True)) / degrees[rows, None]
    potential = np.zeros((len(degrees), weights.shape[1]), np.float32)
    for _ in range(_STEPS):
        potential = walk @ potential
        potential[rows] += sources
    return potential


def _regression(vectors: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Ridge regression on the anchors, in which every group counts alike."""
    mean = (weights.T @ vectors[rows]).mean(axis=0)
    anchors = vectors[rows] - mean
    scatter = (anchors.T * weights.sum(axis=1)) @ anchors
    ridge = (scatter.trace() / len(rows) + 1e-20) * np.eye(len(scatter))
    directions = np.linalg.solve(scatter + ridge, anchors.T @ weights)
    return np.asarray((vectors - mean) @ directions.astype(np.float32))


def _standard(scores: np.ndarray) -> np.ndarray:
    centred = scores - scores.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-20))


def _balanced(odds: np.ndarray) -> np.ndarray:
    """Their softmax after some of Sinkhorn's scaling, so that no group swallows the others."""
    # The floor keeps subnormal numbers, which are slow, out of the products.
    shares = np.exp(np.maximum(odds - odds.max(axis=1, keepdims=True), -40))
    scales = np.ones(odds.shape[1], np.float32)
    for _ in range(8):
        sizes = (1 / (shares @ scales)) @ shares
        scales = (sizes.mean() / (sizes + 1e-9)) ** _EVEN
    shares *= scales
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
