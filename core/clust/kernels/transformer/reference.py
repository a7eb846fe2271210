"""The transformer's products in float32."""

import numpy as np

from clust.kernels.arrays import require_finite
from clust.threads import serial_blas

Layer = tuple[np.ndarray, np.ndarray]


def prepare(weight: np.ndarray, bias: np.ndarray, input_scale: np.ndarray) -> Layer:
    require_finite("the weights", weight, input_scale)
    return weight * input_scale, bias


def linear(
    x: np.ndarray,
    residual: np.ndarray | None,
    *,
    layer: Layer,
    epsilon: float,
    gelu: bool | str,
    residual_norm: tuple[np.ndarray, float] | None,
) -> tuple[np.ndarray]:
    require_finite("the layer's input", x)
    weight, bias = layer
    with serial_blas:
        y = (_normalised(x, epsilon) if epsilon else x) @ weight.T
    y += bias
    if residual is not None:
        require_finite("the layer's input", residual)
        y += (
            _normalised(residual, residual_norm[1]) * residual_norm[0]
            if residual_norm
            else residual
        )
    if gelu:
        activate = _tanh_gelu if gelu == "tanh" else _gelu
        for start in range(0, len(y), 32):  # A few rows stay in the cache through all its steps.
            y[start : start + 32] = activate(y[start : start + 32])
    return (y,)


def prepare_for_pixels(weight: np.ndarray) -> np.ndarray:
    return weight


def pixel_linear(x: np.ndarray, *, layer: np.ndarray) -> tuple[np.ndarray]:
    with serial_blas:
        return (x.astype(np.float32) @ layer.T,)


def attend(qkv: np.ndarray, *, heads: int, queries: int, lengths: list[int]) -> tuple[np.ndarray]:
    require_finite("qkv", qkv)
    outputs = []
    with serial_blas:
        for sequence in np.split(qkv, np.cumsum(lengths[:-1], dtype=int)):
            q, k, v = sequence.reshape(len(sequence), 3, heads, -1).transpose(1, 2, 0, 3)
            scores = (q[:, :queries] * q.shape[2] ** -0.5) @ k.swapaxes(1, 2)
            scores -= scores.max(axis=2, keepdims=True)
            # The floor keeps slow denormals out.
            shares = np.exp(scores.clip(min=-60, out=scores), out=scores)
            outputs.append(np.hstack(shares @ v / shares.sum(axis=2, keepdims=True)))
    return (np.vstack(outputs),)


def _normalised(x: np.ndarray, epsilon: float) -> np.ndarray:
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + epsilon)


def _tanh_gelu(x: np.ndarray) -> np.ndarray:
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * x * (1 + 0.044715 * x * x)))


def _gelu(x: np.ndarray) -> np.ndarray:
    """NumPy has no error function; formula 7.1.26 of Abramowitz and Stegun is within 2e-7."""
    size = np.abs(x).clip(max=10)
    t = 1 / (1 + 0.3275911 / 2**0.5 * size)
    series = 1.061405429 * t
    for term in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        series += term
        series *= t
    return x.clip(min=0) - 0.5 * size * series * np.exp(-0.5 * size * size)
