"""The ResNet forward pass in torch."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch.nn import functional

from clust.nn.precision import exact_convolutions
from clust.nn.transformer import Runtime
from clust_plugins.pretrained.preparation import Preparation
from clust_plugins.pretrained.resnet_weights import Bottleneck, Convolution
from clust_plugins.pretrained.torch_network import TorchNetwork


class TorchResnet(TorchNetwork):
    def __init__(
        self,
        stem: Convolution,
        blocks: list[Bottleneck],
        preparation: Preparation,
        runtime: Runtime,
    ) -> None:
        super().__init__(preparation, runtime)
        self.stem = self._layer(stem)
        self.blocks = [[*map(self._layer, block)] for block in blocks]

    def _layer(self, layer: Convolution | None) -> Callable[[torch.Tensor], torch.Tensor]:
        if layer is None:
            return lambda x: x
        weight = self.put(layer.weight).contiguous(memory_format=torch.channels_last)
        bias, stride, padding = self.put(layer.bias), layer.stride, layer.padding
        return lambda x: functional.conv2d(x, weight, bias, stride, padding)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        with exact_convolutions() if pixels.is_cuda else nullcontext():
            x = functional.max_pool2d(self.stem(pixels.permute(0, 3, 1, 2)).relu_(), 3, 2, 1)
            for narrow, spatial, widen, shortcut in self.blocks:
                x = (widen(spatial(narrow(x).relu_()).relu_()) + shortcut(x)).relu_()
            return x.mean(dim=(2, 3))
