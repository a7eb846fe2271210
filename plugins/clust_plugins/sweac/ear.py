"""The EAR attention block, rebuilt from the paper's prose.

The wiring follows EMA (Ouyang et al., 2023) and the receptive-field unit RFAConv (Zhang et al.,
2023). Convolutions over a few channels are slow, so both are written as matrix products; the tests
hold them to the literal form.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class ReceptiveField(nn.Module):
    """Weighs nine views of each position's surroundings, on strips (c, length, groups)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weigh = nn.Conv2d(channels, 9 * channels, 1, groups=channels, bias=False)
        self.view = nn.Conv2d(channels, 9 * channels, 3, padding=1, groups=channels, bias=False)
        self.norm = nn.BatchNorm2d(9 * channels)
        self.mix = nn.Conv2d(9 * channels, channels, 1)

    def forward(self, strip: Tensor) -> Tensor:
        channels, length, _ = strip.shape
        padded = functional.pad(strip, (0, 0, 1, 1))
        windows = torch.stack([padded[:, at : at + length] for at in range(3)], dim=1).flatten(2)
        # A strip is one pixel wide, so of a 3 x 3 window only the middle column meets data.
        views = self.view.weight[:, 0, :, 1].unflatten(0, (channels, 9)) @ windows
        weights = (self.weigh.weight.view(channels, 9, 1) / 9).expand(-1, -1, 3) @ windows
        views = self.norm(views.view(1, 9 * channels, length, -1)).relu_().view_as(weights)
        weighed = (weights.softmax(dim=1) * views).flatten(0, 1)
        bias = self.mix.get_parameter("bias")[:, None]
        return torch.addmm(bias, self.mix.weight.flatten(1), weighed).view_as(strip)


class Ear(nn.Module):
    """Scales each group of channels by a map from 0 to 1. All groups share the weights."""

    membership: Tensor

    def __init__(self, channels: int, groups: int) -> None:
        super().__init__()
        if channels % groups:
            raise ValueError(f"{groups} groups do not divide {channels} channels.")
        self.groups, width = groups, channels // groups
        self.field = ReceptiveField(width)
        self.norm = nn.GroupNorm(width, width)
        self.local = nn.Conv2d(width, width, 3, padding=1)
        membership = torch.eye(groups).repeat_interleave(width, dim=0)
        self.register_buffer("membership", membership, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        x = maps.permute(0, 2, 3, 1)
        gated = (x * self._gates(x)).flatten(1, 2)
        gated = gated - gated.mean(dim=1, keepdim=True)
        scale = (gated * gated).mean(dim=1).float().add(self.norm.eps).rsqrt()
        local = self._local(maps).permute(0, 2, 3, 1).flatten(1, 2)
        # After the norm, a channel's mean is its bias.
        first = self.norm.bias.softmax(dim=0).repeat(self.groups)
        second = local.mean(dim=1).unflatten(1, (self.groups, -1)).float().softmax(dim=2)
        factors = (second * self.norm.weight).flatten(1) * scale
        weights = local @ (first[:, None] * self.membership)
        weights = weights + gated @ (factors[..., None] * self.membership)
        weights = weights + (second @ self.norm.bias)[:, None]
        return (x * (weights.sigmoid() @ self.membership.T).view_as(x)).permute(0, 3, 1, 2)

    def _gates(self, x: Tensor) -> Tensor:
        """For (B, H, W, C), each row's gate times each column's."""
        strip = torch.cat([x.mean(dim=2), x.mean(dim=1)], dim=1).unflatten(2, (self.groups, -1))
        gates = self.field(strip.permute(3, 1, 0, 2).flatten(2)).sigmoid()
        gates = gates.unflatten(2, (len(x), -1)).permute(2, 1, 3, 0).flatten(2).contiguous()
        rows, columns = gates.split(list(x.shape[1:3]), dim=1)
        return rows[:, :, None] * columns[:, None]

    def _local(self, maps: Tensor) -> Tensor:
        """The 3 x 3 branch, as one convolution whose weights are zero between groups."""
        same_group = (self.membership @ self.membership.T)[..., None, None]
        weight = self.local.weight.repeat(self.groups, self.groups, 1, 1) * same_group
        bias = self.local.get_parameter("bias").repeat(self.groups)
        return functional.conv2d(maps, weight, bias, padding=1)
