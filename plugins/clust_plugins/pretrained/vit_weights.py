"""Reads a DINOv2 checkpoint and folds every constant scale and shift into the linear maps."""

from typing import NamedTuple

import numpy as np

from clust_plugins.pretrained.checkpoint import Checkpoint
from clust_plugins.pretrained.crop import CROP


class Linear(NamedTuple):
    """``x @ weight.T + bias``"""

    weight: np.ndarray
    bias: np.ndarray


class Block(NamedTuple):
    """A transformer block whose layer norms have no scale or shift left."""

    qkv: Linear
    mix: Linear
    up: Linear
    down: Linear


class VitWeights:
    def __init__(self, source: Checkpoint) -> None:
        self._get = source.reader()
        self.width: int = source.setting("hidden_size")
        self.depth: int = source.setting("num_hidden_layers")
        self.heads: int = source.setting("num_attention_heads")
        self.patch: int = source.setting("patch_size")
        self.epsilon: float = source.setting("layer_norm_eps")
        self.swiglu: bool = source.setting("use_swiglu_ffn")
        self.grid = CROP // self.patch

    def patch_projection(self) -> np.ndarray:
        """(width, pixels of a patch), with the pixels in the order row, column, colour."""
        kernel = self._get("embeddings.patch_embeddings.projection.weight")
        return kernel.transpose(0, 2, 3, 1).reshape(self.width, -1)

    def token_offsets(self) -> np.ndarray:
        """The class token, then what is added to each projected patch."""
        table = self._get("embeddings.position_embeddings")[0]
        side = round((len(table) - 1) ** 0.5)
        resample = _bicubic(side, self.grid)
        rows = (resample @ table[1:].reshape(side, -1)).reshape(self.grid, side, self.width)
        patches = (resample @ rows).reshape(-1, self.width)
        patches += self._get("embeddings.patch_embeddings.projection.bias")
        return np.vstack([self._get("embeddings.cls_token")[0] + table[0], patches])

    def block(self, index: int) -> Block:
        up, down = ("weights_in", "weights_out") if self.swiglu else ("fc1", "fc2")
        at = f"encoder.layer.{index}"
        parts = [self._pair(f"{at}.attention.attention.{n}") for n in ("query", "key", "value")]
        qkv = Linear(*map(np.concatenate, zip(*parts, strict=True)))
        return Block(
            self._after_norm(qkv, f"{at}.norm1"),
            self._scaled(self._pair(f"{at}.attention.output.dense"), f"{at}.layer_scale1"),
            self._after_norm(self._pair(f"{at}.mlp.{up}"), f"{at}.norm2"),
            self._scaled(self._pair(f"{at}.mlp.{down}"), f"{at}.layer_scale2"),
        )

    def final_norm(self) -> Linear:
        return self._pair("layernorm")

    def _pair(self, name: str) -> Linear:
        return Linear(self._get(f"{name}.weight"), self._get(f"{name}.bias"))

    def _after_norm(self, linear: Linear, norm: str) -> Linear:
        scale, shift = self._pair(norm)
        bias = linear.bias + np.einsum("oi,i->o", linear.weight, shift)
        return Linear(np.multiply(linear.weight, scale, out=linear.weight), bias)

    def _scaled(self, linear: Linear, layer_scale: str) -> Linear:
        scale = self._get(f"{layer_scale}.lambda1")
        weight = np.multiply(linear.weight, scale[:, None], out=linear.weight)
        return Linear(weight, linear.bias * scale)


def _bicubic(source: int, target: int) -> np.ndarray:
    """The matrix (target, source) of torch's bicubic interpolation, which does not antialias."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d, a = np.abs(taps - centres[:, None]), -0.75
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.zeros((target, source), np.float32)
    np.add.at(matrix, (np.arange(target)[:, None], taps.clip(0, source - 1)), weights)
    return matrix
