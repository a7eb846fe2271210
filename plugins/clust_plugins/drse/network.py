"""The convolutional autoencoder."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from clust_plugins.drse.layers import Inner, InnerTransposed, Output, Transposed


def _activation() -> nn.Module:
    return nn.LeakyReLU(0.2, inplace=True)


class Autoencoder(nn.Module):
    """Three strided convolutions and a dense layer each way. Calling it encodes."""

    def __init__(self, height: int, width: int, channels: int, latent_dim: int) -> None:
        super().__init__()
        # Each of these holds one value for the height and one for the width.
        pad, inner, first, second, third = map(
            tuple, zip(_sizes(height), _sizes(width), strict=True)
        )
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(channels, 32, 5, 2, 2), _activation()),
            *(nn.Conv2d(32, 64, 5, 2, 2), _activation()),
            *(Inner(64, 128, 3, 2, pad), _activation()),
        )
        self.to_latent = nn.Linear(128 * math.prod(inner), latent_dim)
        self.from_latent = nn.Sequential(
            nn.Linear(latent_dim, 128 * math.prod(inner)), _activation()
        )
        self.transposed = nn.Sequential(
            *(InnerTransposed(128, 64, 3, 2, pad, first), _activation()),
            *(Transposed(64, 32, 5, 2, 2, second), _activation()),
            *(Output(32, channels, 3, 2, 1, third), _activation()),
        )
        self._inner = inner
        for name, parameter in self.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(parameter)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        # With one channel only the strides tell the layouts apart, and `contiguous` keeps them.
        images = images.clone(memory_format=torch.channels_last)
        maps = self.convolutions(images).permute(0, 2, 3, 1).flatten(1)
        # Neighbours lie closer together than bfloat16 can tell.
        with torch.autocast(images.device.type, enabled=False):
            return self.to_latent(maps.float())

    def decode(self, latent: Tensor) -> Tensor:
        maps = self.from_latent(latent).unflatten(1, (*self._inner, -1))
        return self.transposed(maps.permute(0, 3, 1, 2))


def _sizes(side: int) -> tuple[Any, ...]:
    """The third layer's padding, the innermost side, and the three output paddings."""
    half = (side + 1) // 2
    quarter = (half + 1) // 2
    pad = int(side % 8 == 0)
    steps, dropped = divmod(quarter + 2 * pad - 3, 2)
    return pad, steps + 1, dropped, 1 - half % 2, 1 - side % 2
