"""The DINOv2 forward pass in torch."""

import numpy as np
import torch
from torch.nn import functional

from clust_plugins.gatbat.encoders.pretrained import MEAN, STD
from clust_plugins.gatbat.encoders.vit_weights import VitWeights


class TorchVit:
    def __init__(self, vit: VitWeights, device: str) -> None:
        self.vit, self.device = vit, device

        def put(array: np.ndarray) -> torch.Tensor:
            return torch.tensor(array, device=device)

        self.mean, self.std = put(MEAN), put(STD)
        self.projection, self.offsets = put(vit.patch_projection()), put(vit.token_offsets())
        self.blocks = [[[*map(put, linear)] for linear in block] for block in vit.blocks()]
        self.final = [*map(put, vit.final_norm())]

    @torch.inference_mode()
    def __call__(self, crops: np.ndarray) -> np.ndarray:
        vit, count = self.vit, len(crops)
        pixels = (torch.tensor(crops, device=self.device) - self.mean) / self.std
        patches = pixels.view(count, vit.grid, vit.patch, vit.grid, -1).transpose(2, 3)
        x = self.offsets.repeat(count, 1, 1)
        x[:, 1:] += patches.reshape(count, vit.grid**2, -1) @ self.projection.T
        for index, (qkv, mix, up, down) in enumerate(self.blocks):
            mixed = functional.linear(functional.layer_norm(x, [vit.width], eps=vit.epsilon), *qkv)
            q, k, v = mixed.unflatten(2, (3, vit.heads, -1)).permute(2, 0, 3, 1, 4)
            if index == vit.depth - 1:
                x, q = x[:, :1], q[:, :, :1]
            attended = functional.scaled_dot_product_attention(q, k, v)
            x = x + functional.linear(attended.transpose(1, 2).flatten(2), *mix)
            hidden = functional.linear(functional.layer_norm(x, [vit.width], eps=vit.epsilon), *up)
            if vit.swiglu:
                gate, value = hidden.chunk(2, dim=-1)
                hidden = functional.silu(gate) * value
            else:
                hidden = functional.gelu(hidden)
            x = x + functional.linear(hidden, *down)
        scale, shift = self.final
        return functional.layer_norm(x[:, 0], [vit.width], scale, shift, vit.epsilon).cpu().numpy()
