"""Reads a ResNet checkpoint and folds each batch norm into its convolution."""

from typing import NamedTuple

import numpy as np

from clust.errors import InputError
from clust.nn.transformer import Checkpoint

_EPSILON = 1e-5


class Convolution(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray
    stride: int

    @property
    def padding(self) -> int:
        return self.weight.shape[-1] // 2


class Bottleneck(NamedTuple):
    narrow: Convolution
    spatial: Convolution
    widen: Convolution
    shortcut: Convolution | None


def read_resnet(source: Checkpoint) -> tuple[Convolution, list[Bottleneck]]:
    """The stem and the blocks."""
    if source.setting("layer_type") != "bottleneck":
        raise InputError(f"{source.folder} holds a ResNet without the bottlenecks of ResNet-50.")
    read = source.reader()

    def fold(name: str, stride: int = 1) -> Convolution:
        norm = f"{name}.normalization"
        scale = read(f"{norm}.weight") / np.sqrt(read(f"{norm}.running_var") + _EPSILON)
        bias = read(f"{norm}.bias") - read(f"{norm}.running_mean") * scale
        return Convolution(
            read(f"{name}.convolution.weight") * scale[:, None, None, None], bias, stride
        )

    blocks = []
    for stage, depth in enumerate(source.setting("depths")):
        for index in range(depth):
            at = f"encoder.stages.{stage}.layers.{index}"
            stride = 2 if stage > 0 and index == 0 else 1
            path = fold(f"{at}.layer.0"), fold(f"{at}.layer.1", stride), fold(f"{at}.layer.2")
            blocks.append(Bottleneck(*path, None if index else fold(f"{at}.shortcut", stride)))
    return fold("embedder.embedder", 2), blocks
