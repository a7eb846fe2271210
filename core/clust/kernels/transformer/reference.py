"""The transformer's products in float32."""

import numpy as np

from clust.kernels.arrays import require_finite
from clust.threads import serial_blas

Layer = tuple[np.ndarray, np.ndarray]


def prepare(weight: np.ndarray, bias: np.ndarray) -> Layer:
    require_finite("the weights", weight)
    return weight, bias


def linear(
    x: np.ndarray, residual: np.ndarray | None, *, layer: Layer, epsilon: float, gelu: bool
) -> tuple[np.ndarray]:
    require_finite("the layer's input", x)
    if epsilon:
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + epsilon)
    weight, bias = layer
    with serial_blas:
        y = x @ weight.T
    y += bias
    if residual is not None:
        require_finite("the layer's input", residual)
        y += residual
    if gelu:
        for start in range(0, len(y), 32):  # A few rows stay in the cache through all its steps.
            y[start : start + 32] = _gelu(y[start : start + 32])
    return (y,)


def attend(qkv: np.ndarray, *, heads: int, queries: int) -> tuple[np.ndarray]:
    require_finite("qkv", qkv)
    outputs = []
    with serial_blas:
        for q, k, v in qkv.reshape(len(qkv), 3, heads, -1).transpose(2, 1, 0, 3):
            scores = (q[:queries] * q.shape[1] ** -0.5) @ k.T
            # The floor keeps slow denormals out.
            shares = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(min=-60))
            outputs.append(shares @ v / shares.sum(axis=1, keepdims=True))
    return (np.hstack(outputs),)


def _gelu(x: np.ndarray) -> np.ndarray:
    """NumPy has no error function; formula 7.1.26 of Abramowitz and Stegun is within 2e-7."""
    size = np.abs(x).clip(max=10)
    t = 1 / (1 + 0.3275911 / 2**0.5 * size)
    series = 1.061405429 * t
    for term in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        series += term
        series *= t
    return x.clip(min=0) - 0.5 * size * series * np.exp(-0.5 * size * size)
