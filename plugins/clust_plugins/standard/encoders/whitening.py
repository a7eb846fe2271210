"""Finds the linear map under which clusters are round, without knowing the clusters."""

import numpy as np
from scipy.special import softmax

from clust.algorithms.kmeans import kmeans
from clust.linalg import spaced_rows
from clust.threads import serial_blas

#: The least spread inside a cluster, as a share of a column's mean variance. Without it a column
#: of two values would split the rows with no spread left, and outweigh all others.
_RIDGE = 0.1
_STEPS = 30


def within_cluster_whitening(
    rows: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """The inverse root (d, d) of the covariance that the clusters of a Gaussian mixture share.

    It is symmetric, so each new column stays closest to its old one.
    """
    rows = spaced_rows(np.unique(rows, axis=0))
    rows, (count, width) = rows - rows.mean(axis=0), rows.shape
    if count <= n_clusters:
        return np.eye(width)
    # With few rows to a column, the covariance is mostly noise.
    ridge = max(_RIDGE, (width / count) ** 2) * rows.var(axis=0).mean()
    shares = np.eye(n_clusters)[kmeans(rows, n_clusters, rng, restarts=10)[0]]
    with serial_blas:
        total = rows.T @ rows / count + ridge * np.eye(width)
        inverse = np.linalg.inv(total)
        for _ in range(_STEPS):
            weights = shares.mean(axis=0) + 1e-12
            means = shares.T @ rows / (count * weights[:, None])
            # Woodbury's identity: the shared covariance is the total less a term of rank K.
            slopes = inverse @ means.T
            slopes = slopes @ np.linalg.inv(np.eye(n_clusters) - weights[:, None] * means @ slopes)
            offsets = np.log(weights) - 0.5 * (means.T * slopes).sum(axis=0)
            shares = softmax(rows @ slopes + offsets, axis=1)
        variances, axes = np.linalg.eigh(total - (means.T * weights) @ means)
        return axes / np.sqrt(variances) @ axes.T
