"""The transformer's products in integers; see csrc/cpu/bytes.h."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clust.kernels import _cpu
from clust.kernels.arrays import not_finite, require_finite

_ROTATION_GROUP, _OUTPUT_MULTIPLE, _PIXEL_OUTPUTS, _CACHE_LINE = 32, 48, 64, 64

level = _cpu.level


class Layer(NamedTuple):
    outputs: int
    scale: np.ndarray
    rounded: tuple[np.ndarray, np.ndarray, np.ndarray]
    bias: np.ndarray


def prepare(weight: np.ndarray, bias: np.ndarray, input_scale: np.ndarray) -> Layer:
    squares = np.einsum("oi,oi->i", weight, weight) * input_scale**2
    require_finite("the weights", squares)
    # The input and the weights share each channel's size, so that neither loses its small ones.
    balance = np.maximum(squares**0.25, 1e-12)
    scale, bias = _padded(balance, _ROTATION_GROUP), _padded(bias, _OUTPUT_MULTIPLE)
    codes = _aligned(len(bias), len(scale) // 4).view(np.int32)
    offsets = _aligned(len(bias), len(scale) // _ROTATION_GROUP).view(np.int32)
    rounded = codes, _aligned(1, len(bias)), offsets
    _cpu.round_weights(weight, _padded(input_scale / balance, _ROTATION_GROUP), *rounded)
    return Layer(len(weight), scale, rounded, bias)


def linear(
    x: np.ndarray,
    residual: np.ndarray | None,
    *,
    layer: Layer,
    epsilon: float,
    gelu: bool | str,
    residual_norm: tuple[np.ndarray, float] | None,
) -> tuple[np.ndarray]:
    arguments = x, layer.scale, *layer.rounded, layer.bias, epsilon, bool(gelu)
    added = residual, *(residual_norm or (None, 0.0))
    out = _aligned(len(x), layer.outputs)
    return _fill(out, "the layer's input", _cpu.int8_linear, *arguments, *added)


def prepare_for_pixels(weight: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    outputs, inputs = weight.shape
    sizes = np.abs(weight)
    # A weight has to fit in 16 bits, and a sum over white pixels in 32.
    steps = (
        np.maximum(sizes.max(axis=1) / 32767, sizes.sum(axis=1) / (2**31 / 256 - inputs)) + 1e-30
    )
    padding = (0, inputs % 2), (0, -outputs % _PIXEL_OUTPUTS)
    rounded = np.pad(np.rint(weight.T / steps).astype(np.int16, "C"), padding)
    return outputs, np.ascontiguousarray(rounded), _padded(steps, _PIXEL_OUTPUTS)


def pixel_linear(x: np.ndarray, *, layer: tuple[int, np.ndarray, np.ndarray]) -> tuple[np.ndarray]:
    outputs, weights, steps = layer
    return _fill(_aligned(len(x), outputs), "x", _cpu.pixel_linear, x, weights, steps)


def attend(qkv: np.ndarray, *, heads: int, queries: int, lengths: list[int]) -> tuple[np.ndarray]:
    out = _aligned(sum(min(length, queries) for length in lengths), qkv.shape[1] // 3)
    return _fill(out, "qkv", _cpu.self_attention, qkv, lengths, queries, heads)


def _fill(
    out: np.ndarray, name: str, kernel: Callable[..., None], *arguments: object
) -> tuple[np.ndarray]:
    try:
        kernel(*arguments, out)
    except _cpu.NotFinite:
        raise not_finite(name) from None
    return (out,)


def _padded(values: np.ndarray, multiple: int) -> np.ndarray:
    return np.concatenate([values, np.zeros(-len(values) % multiple, np.float32)])


def _aligned(rows: int, columns: int) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(rows * columns + _CACHE_LINE // 4, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE // 4
    return spare[start : start + rows * columns].reshape(rows, columns)
