"""Per-item signs of doubt, read from the neighbours in the reference space."""

import numpy as np

from clust.space import Space

NEIGHBORS = 15


def neighbor_weights(distances: np.ndarray) -> np.ndarray:
    """Weights (N, k) that fall from 1 at the nearest neighbour, at each row's own pace."""
    excess = distances**2 - distances[:, :1] ** 2
    return np.exp(-2 * excess / np.maximum(excess.mean(axis=1, keepdims=True), 1e-30))


def confidence(
    labels: np.ndarray, neighbor_labels: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """The weighted share of each item's neighbours that carry its label."""
    if not distances.shape[1]:
        return np.ones(len(labels), np.float32)
    weights = neighbor_weights(distances)
    return ((neighbor_labels == labels[:, None]) * weights).sum(axis=1) / weights.sum(axis=1)


def outlier_scores(distances: np.ndarray, reference: Space) -> np.ndarray:
    """The mean distance to the neighbours, as a multiple of the fitted items' median."""
    if len(reference) == 1:
        return (distances.sum(axis=1) > 0) + np.float32(1)
    usual = np.median(reference.neighbors(NEIGHBORS)[1].mean(axis=1))
    return distances.mean(axis=1) / max(usual, 1e-30)
