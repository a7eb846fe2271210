"""The products of a frozen transformer, on the calling thread.

The `cpu` back end rounds to integers, which costs about 1% of a row's length. The reference is
exact, and works in float32 so that it can stand in where `cpu` cannot run.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from clust.errors import InputError
from clust.kernels.arrays import Array, floats, moved, require_finite, require_shape
from clust.kernels.dispatch import Backend, Kernel


class _IntegerKernel(Kernel):
    def lack(self, backend: str) -> str | None:
        obstacle = super().lack(backend)
        if backend == "cpu" and not obstacle and self.module("cpu").level() == "baseline":
            return "it needs a processor with AVX2 or with Arm's dot products"
        return obstacle


KERNEL = _IntegerKernel("transformer", __name__, cpu="c++", gpu=False)


def integer_level() -> str | None:
    """The CPU level that decides how the `cpu` back end rounds; None if it cannot run."""
    return None if KERNEL.obstacle("cpu") else KERNEL.module("cpu").level()


def integer_obstacle() -> str | None:
    """Why the `cpu` back end cannot run, or None if it can."""
    return KERNEL.obstacle("cpu")


class FrozenLinear:
    """``(x * input_scale) @ weight.T + bias + residual``. No row of `x` affects another.

    `norm_epsilon` puts a layer norm without scale or shift before it, and `gelu` a GELU after it,
    exact or in its tanh form. `residual_norm` is the scale and epsilon of a norm of the residual.
    """

    def __init__(
        self,
        weight: Array,
        bias: Array,
        input_scale: Array | None = None,
        *,
        norm_epsilon: float = 0.0,
        gelu: bool | Literal["tanh"] = False,
        residual_norm: tuple[Array, float] | None = None,
        backend: Backend = "auto",
    ) -> None:
        weight, bias = floats("weight", weight, 2), floats("bias", bias, 1)
        require_shape("bias", bias, (len(weight),), "weight")
        weight, bias = moved(weight, None), moved(bias, None)
        require_finite("the weights", bias)
        self._outputs, self._inputs = weight.shape
        self._backend = KERNEL.choose(backend)
        input_scale = np.ones(self._inputs) if input_scale is None else input_scale
        input_scale = moved(floats("input_scale", input_scale, 1), None)
        require_shape("input_scale", input_scale, (self._inputs,), "weight")
        layer = KERNEL.module(self._backend).prepare(weight, bias, input_scale)
        if residual_norm:
            scale = moved(floats("the residual's scale", residual_norm[0], 1), None)
            require_shape("the residual's scale", scale, bias.shape, "weight")
            residual_norm = scale, float(residual_norm[1])
        self._options = {
            "layer": layer,
            "epsilon": float(norm_epsilon),
            "gelu": gelu,
            "residual_norm": residual_norm,
        }

    def __call__(self, x: Array, residual: Array | None = None) -> Array:
        x = floats("x", x, 2)
        require_shape("x", x, (len(x), self._inputs), "weight")
        if residual is not None:
            residual = floats("residual", residual, 2)
            require_shape("residual", residual, (len(x), self._outputs), "the result")
        return KERNEL.run("linear", self._backend, x, residual, **self._options)[0]


class PixelLinear:
    """``x @ weight.T`` for a NumPy array `x` of uint8. In integers it is good to about 14 bits."""

    def __init__(self, weight: Array, *, backend: Backend = "auto") -> None:
        weight = moved(floats("weight", weight, 2), None)
        require_finite("the weights", weight)
        self._inputs, self._backend = weight.shape[1], KERNEL.choose(backend)
        self._layer = KERNEL.module(self._backend).prepare_for_pixels(weight)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if x.dtype != np.uint8:
            raise InputError(f"x must hold uint8, not {x.dtype}.")
        require_shape("x", x, (len(x), self._inputs), "weight")
        x = np.ascontiguousarray(x)
        return KERNEL.run("pixel_linear", self._backend, x, layer=self._layer)[0]


def self_attention(
    qkv: Array,
    heads: int,
    *,
    queries: int,
    lengths: Sequence[int] | None = None,
    backend: Backend = "auto",
) -> Array:
    """Scaled dot-product attention of the first `queries` tokens to all of them.

    A row of `qkv` is a token's query, key and value, each of them head after head. With `lengths`,
    the rows are several sequences, and each is taken alone, with at most `queries` queries.
    """
    qkv = floats("qkv", qkv, 2)
    lengths = [len(qkv)] if lengths is None else [*lengths]
    if sum(lengths) != len(qkv) or min(lengths, default=0) < 1:
        raise InputError(f"lengths must be positive and add up to the {len(qkv)} rows of qkv.")
    if heads < 1 or qkv.shape[1] % (3 * heads) or not 0 < queries <= max(lengths):
        shape = tuple(qkv.shape)
        raise InputError(f"qkv of shape {shape} does not hold {heads} heads and {queries} queries.")
    return KERNEL.run("attend", backend, qkv, heads=heads, queries=queries, lengths=lengths)[0]
