"""The one shape to which every supported transformer is brought.

A block is ``x = carry(x) + mix(attend(qkv(norm(x))))``, then ``x = carry(x) + down(up(norm(x)))``.
Its norms have no scale or shift, as those are folded into the linear maps. With the norm before
each half (ViT), ``carry(x)`` is `x`. With the norm after it (BERT), `x` is the sum that is yet to
be normalised, and ``carry(x)`` is ``norm(x) * scale``.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np


class Norm(NamedTuple):
    scale: np.ndarray
    shift: np.ndarray


class Linear(NamedTuple):
    """``(x * input_scale) @ weight.T + bias``. Apart, the scale spares copying the weights."""

    weight: np.ndarray
    bias: np.ndarray
    input_scale: np.ndarray | None = None

    def after(self, norm: Norm) -> "Linear":
        return Linear(self.weight, self.bias + self.weight @ norm.shift, norm.scale)

    def times(self, scale: np.ndarray) -> "Linear":
        return self._replace(weight=self.weight * scale[:, None], bias=self.bias * scale)

    def plus(self, shift: np.ndarray) -> "Linear":
        return self._replace(bias=self.bias + shift)

    def folded(self) -> tuple[np.ndarray, np.ndarray]:
        scale = self.input_scale
        return self.weight if scale is None else self.weight * scale, self.bias


class Block(NamedTuple):
    qkv: Linear
    mix: Linear
    up: Linear
    down: Linear
    #: For each half, the scale of the normalised input that is carried on; None carries it as is.
    carried: tuple[np.ndarray | None, np.ndarray | None] = None, None


class Layers(NamedTuple):
    """All that lies between a sequence of embedded tokens and its vector."""

    #: Each is read when it is called, so that only a few are in memory as floats at a time.
    blocks: Sequence[Callable[[], Block]]
    heads: int
    epsilon: float
    activation: Literal["gelu", "gelu_tanh", "swiglu"]
    #: The vector is that of the first token, or the mean of all, after `final_norm`.
    pooling: Literal["first", "mean"]
    final_norm: Norm | None
    projection: Linear | None = None


class PictureModel(NamedTuple):
    layers: Layers
    #: The side of a patch, in pixels.
    patch: int
    #: (width, pixels of a patch), with the pixels in the order row, column, colour.
    patch_weight: np.ndarray
    #: For a grid of so many rows and columns: any leading tokens, then what is added to each patch.
    offsets: Callable[[int, int], np.ndarray]


class TokenModel(NamedTuple):
    layers: Layers
    #: A row for each token of the vocabulary, and one for each position.
    words: np.ndarray
    positions: np.ndarray
    #: Whether the last token is the one to pool. It is then put first, which attention cannot tell.
    backwards: bool = False
