"""Prepares a linear map for int8 products, from its weights alone.

DINOv2 has a few channels that are far larger than the rest, and plain rounding loses the others.
Two changes of basis even them out; both cancel in the product. No picture is used for calibration,
so no kind of picture is favoured.
"""

import math
from typing import NamedTuple

import numpy as np

_GROUP = 32


class Int8Weight(NamedTuple):
    """``x @ weight.T`` is about ``rotate(x * input_scale) @ codes * output_scale``."""

    input_scale: np.ndarray
    #: Applied to each group of as many channels as it has rows.
    rotation: np.ndarray | None
    codes: np.ndarray
    output_scale: np.ndarray


def quantise(weight: np.ndarray, *, balance: bool, rotate: bool) -> Int8Weight:
    """`weight` is (outputs, inputs). With `balance`, input and weight share each channel's size."""
    input_scale = np.ones(weight.shape[1], np.float32)
    if balance:
        input_scale = np.maximum(np.einsum("oi,oi->i", weight, weight) ** 0.25, 1e-12)
        weight = weight / input_scale
    rotation = _hadamard(math.gcd(weight.shape[1], _GROUP)) if rotate else None
    if rotation is not None:
        weight = (weight.reshape(-1, len(rotation)) @ rotation).reshape(weight.shape)
    # Without VNNI, x86 adds two neighbouring products in 16 bits. Holding each pair's sum to the
    # int8 range, like each weight, keeps that from overflowing.
    pairs = weight[:, :-1:2] + weight[:, 1::2]
    largest = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1))
    output_scale = np.maximum(largest / 127, 1e-30)
    scaled = weight / output_scale[:, None]
    codes = np.rint(scaled, out=scaled).astype(np.int8)
    return Int8Weight(input_scale, rotation, np.ascontiguousarray(codes.T), output_scale)


def _hadamard(size: int) -> np.ndarray:
    """The orthogonal matrix whose entries all have one magnitude; `size` is a power of two."""
    index = np.arange(size)
    is_negative = np.bitwise_count(index[:, None] & index) % 2
    return np.where(is_negative, -(size**-0.5), size**-0.5).astype(np.float32)
