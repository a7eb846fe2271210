"""The DINOv2 forward pass in torch."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from clust_plugins.pretrained.torch_network import TorchNetwork
from clust_plugins.pretrained.vit_weights import VitWeights

#: Compiling takes seconds, and saves microseconds a picture.
COMPILE_AFTER = 500_000


def _add_and_norm(x: Tensor, update: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    x = x + update
    return x, functional.layer_norm(x, x.shape[-1:], eps=epsilon)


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
        self._is_exact = dtype == "float32"
        self.pictures_seen = 0
        self._fused: Callable[..., tuple[Tensor, Tensor]] | None = None

    def forward(self, pixels: Tensor) -> Tensor:
        vit, count = self.vit, len(pixels)
        patches = pixels.view(count, vit.grid, vit.patch, vit.grid, -1).transpose(2, 3)
        projected = functional.linear(patches.reshape(count, vit.grid**2, -1), self.projection)
        x, normed = _add_and_norm(
            functional.pad(projected, (0, 0, 1, 0)), self.offsets, vit.epsilon
        )
        for index, (qkv, mix, up, down) in enumerate(self.blocks):
            mixed = functional.linear(normed, *qkv)
            q, k, v = mixed.unflatten(2, (3, vit.heads, -1)).permute(2, 0, 3, 1, 4)
            if index == vit.depth - 1:
                x, q = x[:, :1], q[:, :, :1]
            attended = functional.scaled_dot_product_attention(q, k, v)
            x, normed = self._add(x, functional.linear(attended.transpose(1, 2).flatten(2), *mix))
            x, normed = self._add(x, functional.linear(self._hidden(normed, *up), *down))
        self.pictures_seen += count
        return normed[:, 0] * self.final_scale + self.final_shift

    def _hidden(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if self.vit.swiglu:
            gate, value = functional.linear(x, weight, bias).chunk(2, dim=-1)
            return functional.silu(gate) * value
        if self._is_exact:
            return functional.gelu(functional.linear(x, weight, bias))
        # cuBLASLt applies GELU, in its tanh form, as it writes the product: one pass, not three.
        hidden = torch._addmm_activation(bias, x.flatten(0, 1), weight.T, use_gelu=True)
        return hidden.unflatten(0, x.shape[:2])

    def _add(self, x: Tensor, update: Tensor) -> tuple[Tensor, Tensor]:
        """The sum and its layer norm. No library fuses the two, so a long run compiles them."""
        if not self._is_exact and self.pictures_seen >= COMPILE_AFTER and x.shape[1] > 1:
            try:
                self._fused = self._fused or torch.compile(_add_and_norm, dynamic=False)
                return self._fused(x, update, self.vit.epsilon)
            except torch.OutOfMemoryError:
                raise
            except Exception:  # Triton, a C compiler or a writable folder may be missing.
                self._fused = _add_and_norm
        return _add_and_norm(x, update, self.vit.epsilon)
