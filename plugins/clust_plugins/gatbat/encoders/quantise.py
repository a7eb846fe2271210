"""Prepares a linear map for int8 products, from its weights alone.

DINOv2 has a few channels that are far larger than the rest, and plain rounding loses the others.
Two changes of basis even them out; both cancel in the product. No picture is used for calibration,
so no kind of picture is favoured.
"""

import math
from typing import NamedTuple

import numpy as np

_GROUP = 32
#: This many weights stay in the processor's cache through all the steps.
_BLOCK_VALUES = 2**17


class Int8Weight(NamedTuple):
    """``x @ weight.T`` is about ``rotate(x * input_scale) @ codes * output_scale``."""

    input_scale: np.ndarray
    #: Applied to each group of as many channels as it has rows.
    rotation: np.ndarray | None
    codes: np.ndarray
    output_scale: np.ndarray


def quantise(weight: np.ndarray, *, balance: bool, rotate: bool) -> Int8Weight:
    """`weight` is (outputs, inputs). With `balance`, input and weight share each channel's size."""
    outputs, inputs = weight.shape
    input_scale = np.ones(inputs, np.float32)
    if balance:
        input_scale = np.maximum(np.einsum("oi,oi->i", weight, weight) ** 0.25, 1e-12)
    rotation = _hadamard(math.gcd(inputs, _GROUP)) if rotate else None
    codes, output_scale = np.empty((inputs, outputs), np.int8), np.empty(outputs, np.float32)
    step = max(1, _BLOCK_VALUES // inputs)
    for start in range(0, outputs, step):
        rows = slice(start, start + step)
        block = weight[rows] / input_scale if balance else weight[rows]
        if rotation is not None:
            block = (block.reshape(-1, len(rotation)) @ rotation).reshape(block.shape)
        output_scale[rows] = _step_sizes(block)
        codes[:, rows] = np.rint(block / output_scale[rows, None]).astype(np.int8).T
    return Int8Weight(input_scale, rotation, codes, output_scale)


def _step_sizes(rows: np.ndarray) -> np.ndarray:
    # Without VNNI, x86 adds two neighbouring products in 16 bits. Holding each pair's sum to the
    # int8 range, like each weight, keeps that from overflowing.
    pairs = rows[:, :-1:2] + rows[:, 1::2]
    largest = np.maximum(np.abs(rows).max(axis=1), np.abs(pairs).max(axis=1))
    return np.maximum(largest / 127, 1e-30)


def _hadamard(size: int) -> np.ndarray:
    """The orthogonal matrix whose entries all have one magnitude; `size` is a power of two."""
    index = np.arange(size)
    is_negative = np.bitwise_count(index[:, None] & index) % 2
    return np.where(is_negative, -(size**-0.5), size**-0.5).astype(np.float32)
