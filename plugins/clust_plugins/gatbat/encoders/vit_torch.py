"""The DINOv2 forward pass in torch."""

import torch
from torch.nn import functional

from clust_plugins.gatbat.encoders.torch_network import TorchNetwork
from clust_plugins.gatbat.encoders.vit_weights import VitWeights


class TorchVit(TorchNetwork):
    def __init__(self, vit: VitWeights, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        self.vit = vit
        self.projection = self.put(vit.patch_projection())
        self.offsets = self.put(vit.token_offsets())
        self.blocks = [
            [[*map(self.put, linear)] for linear in vit.block(index)] for index in range(vit.depth)
        ]
        self.final_scale, self.final_shift = map(self.put, vit.final_norm())

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        vit, count = self.vit, len(pixels)
        patches = pixels.view(count, vit.grid, vit.patch, vit.grid, -1).transpose(2, 3)
        x = self.offsets.repeat(count, 1, 1)
        x[:, 1:] += patches.reshape(count, vit.grid**2, -1) @ self.projection.T
        for index, (qkv, mix, up, down) in enumerate(self.blocks):
            mixed = functional.linear(self._norm(x), *qkv)
            q, k, v = mixed.unflatten(2, (3, vit.heads, -1)).permute(2, 0, 3, 1, 4)
            if index == vit.depth - 1:
                x, q = x[:, :1], q[:, :, :1]
            attended = functional.scaled_dot_product_attention(q, k, v)
            x = x + functional.linear(attended.transpose(1, 2).flatten(2), *mix)
            hidden = functional.linear(self._norm(x), *up)
            if vit.swiglu:
                gate, value = hidden.chunk(2, dim=-1)
                hidden = functional.silu(gate) * value
            else:
                hidden = functional.gelu(hidden)
            x = x + functional.linear(hidden, *down)
        return self._norm(x[:, 0]) * self.final_scale + self.final_shift

    def _norm(self, x: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, [self.vit.width], eps=self.vit.epsilon)
