"""The formulas in float64, one neighbour slot at a time."""

import numpy as np

from clust.kernels.arrays import require_finite
from clust.kernels.attention import SLOPE


def forward(
    values: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    neighbors: np.ndarray,
    bias: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    logits = target[:, None].astype(np.float64) + source[neighbors]
    require_finite("the attention's input", logits, values[np.unique(neighbors)])
    logits = np.where(logits > 0, logits, SLOPE * logits)
    if bias is not None:
        require_finite("the attention's input", bias[bias != -np.inf])
        logits += bias[:, :, None]
    weights = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-1e300))
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
    out = np.zeros((len(neighbors), *values.shape[1:]))
    for slot, nodes in enumerate(neighbors.T):
        out += weights[:, slot, :, None] * values[nodes]
    return out.astype(np.float32), weights.astype(np.float32)


def backward(
    values: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    gradient: np.ndarray,
    out: np.ndarray,
    weights: np.ndarray,
    neighbors: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
) -> tuple[np.ndarray, ...]:
    gradient = gradient.astype(np.float64)
    d_values, d_source, d_target = (np.zeros(array.shape) for array in (values, source, target))
    for slot, nodes in enumerate(neighbors.T):
        d_logit = weights[:, slot] * (gradient * (values[nodes] - out)).sum(axis=2)
        d_logit *= np.where(target + source[nodes] > 0, 1, SLOPE)
        d_target += d_logit
        np.add.at(d_source, nodes, d_logit)
        np.add.at(d_values, nodes, weights[:, slot, :, None] * gradient)
    return tuple(array.astype(np.float32) for array in (d_values, d_source, d_target))
