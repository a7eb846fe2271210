"""Strided convolutions in the forms that a CPU runs fastest. Each equals the layer it extends."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Inner(nn.Conv2d):
    """One matrix product with the gathered patches: on small maps, half the time."""

    def forward(self, maps: Tensor) -> Tensor:
        # A GPU would add up the patches' gradients in no fixed order.
        if maps.is_cuda:
            return super().forward(maps)
        down, across = map(int, self.padding)
        padded = functional.pad(maps.permute(0, 2, 3, 1), (0, 0, across, across, down, down))
        windows = _windows(*padded.shape[1:3])
        patches = padded.flatten(1, 2).index_select(1, windows.flatten())
        patches = patches.view(len(maps), *windows.shape[:2], -1)
        return functional.linear(patches, _matrix(self.weight), self.bias).permute(0, 3, 1, 2)


class Transposed(nn.ConvTranspose2d):
    """Adds its bias apart: with it, oneDNN's bfloat16 kernel can be ten times slower."""

    def forward(self, maps: Tensor, output_size: list[int] | None = None) -> Tensor:
        maps = self.spread(maps)
        return maps + self.get_parameter("bias").to(maps.dtype)[:, None, None]

    def spread(self, maps: Tensor) -> Tensor:
        layout: Any = self.stride, self.padding, self.output_padding
        return functional.conv_transpose2d(maps, self.weight, None, *layout)

    def _padded_sides(self, maps: Tensor) -> list[int]:
        """The output's, before the padding is cut off, for a 3 x 3 kernel."""
        sides = zip(maps.shape[2:], self.output_padding, strict=True)
        return [2 * side + 1 + more for side, more in sides]


class InnerTransposed(Transposed):
    """The reverse of `Inner`: one matrix product gives the patches, which are added up."""

    def spread(self, maps: Tensor) -> Tensor:
        if maps.is_cuda:
            return super().spread(maps)
        (height, width), (down, across) = self._padded_sides(maps), map(int, self.padding)
        patches = maps.permute(0, 2, 3, 1) @ _matrix(self.weight)
        patches = patches.view(len(maps), -1, self.out_channels)
        sums = patches.new_zeros(len(maps), height * width, self.out_channels)
        sums = sums.index_add_(1, _windows(height, width).flatten(), patches)
        sums = sums.unflatten(1, (height, width))
        return sums[:, down : height - down, across : width - across].permute(0, 3, 1, 2)


class Output(Transposed):
    """The same for one or three output channels and a padding of 1, where `fold` adds faster."""

    def spread(self, maps: Tensor) -> Tensor:
        patches = maps.permute(0, 2, 3, 1).flatten(1, 2) @ self.weight.flatten(1)
        sides = tuple(side - 2 for side in self._padded_sides(maps))
        # As the channels of one image, since `fold` loops over a batch.
        images = functional.fold(patches.float().mT.flatten(0, 1), sides, 3, padding=1, stride=2)
        return images.unflatten(0, (len(maps), -1))


def _windows(height: int, width: int) -> Tensor:
    """(rows, columns, 3, 3): the positions under a 3 x 3 kernel that moves by 2."""
    return torch.arange(height * width).view(height, width).unfold(0, 3, 2).unfold(1, 3, 2)


def _matrix(weight: Tensor) -> Tensor:
    return weight.permute(0, 2, 3, 1).flatten(1)
