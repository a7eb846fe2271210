"""The ResNet backbone and the cluster head."""

import torch
from torch import Tensor, nn

from clust_plugins.sweac.ear import Ear

#: From this side on, the stem halves the picture.
_POOLED_SIDE = 64


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return [layer.to(memory_format=torch.channels_last), nn.BatchNorm2d(outputs)]  # type: ignore[call-overload]


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.stride = outputs // inputs
        self.body = nn.Sequential(
            *_convolution(inputs, outputs, 3, self.stride),
            nn.ReLU(inplace=True),
            *_convolution(outputs, outputs, 3),
        )
        self.shortcut = nn.Sequential(
            *(_convolution(inputs, outputs, 1) if self.stride > 1 else ())
        )

    def forward(self, maps: Tensor) -> Tensor:
        # Left to take the stride itself, oneDNN's 1 x 1 convolution writes past its buffer in the
        # backward pass when there are fewer channels than a vector register holds.
        strided = maps[:, :, :: self.stride, :: self.stride]
        return (self.body(maps) + self.shortcut(strided)).relu_()


class Backbone(nn.Module):
    """Four stages, each twice as wide as the last, then a mean over the positions: h.

    With `groups`, each of the first three ends in an EAR block.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, side: int, channels: int, width: int, blocks: int, groups: int | None
    ) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("deviation", torch.ones(channels, 1, 1))
        layers = [*_convolution(channels, width, 3), nn.ReLU(inplace=True)]
        if side >= _POOLED_SIDE:
            layers.append(nn.MaxPool2d(2))
        self.width = width
        for stage in range(4):
            for _ in range(blocks):
                layers.append(BasicBlock(self.width, width << stage))
                self.width = width << stage
            if groups and stage < 3:
                layers.append(Ear(self.width, groups))
        self.layers = nn.Sequential(*layers)

    def forward(self, images: Tensor) -> Tensor:
        return self.layers((images - self.mean) / self.deviation).mean(dim=(2, 3))


def cluster_head(inputs: int, hidden: int, n_clusters: int) -> nn.Module:
    """h -> the clusters' logits."""
    return nn.Sequential(
        *(nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden), nn.ReLU(inplace=True)),
        *(nn.Linear(hidden, hidden), nn.BatchNorm1d(hidden), nn.ReLU(inplace=True)),
        nn.Linear(hidden, n_clusters),
    )
