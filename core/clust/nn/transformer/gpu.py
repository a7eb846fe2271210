"""The forward pass in torch, for a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from clust.nn.transformer.layers import Layers
from clust.nn.transformer.runtime import Runtime

#: In sequences. Compiling takes seconds, and saves microseconds on each.
COMPILE_AFTER = 500_000


def put(array: np.ndarray, runtime: Runtime) -> Tensor:
    return torch.tensor(array, device=runtime.device, dtype=getattr(torch, runtime.arithmetic))


def _add_and_norm(x: Tensor, update: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    x = x + update
    return x, functional.layer_norm(x, x.shape[-1:], eps=epsilon)


class TorchTransformer:
    def __init__(self, layers: Layers, runtime: Runtime) -> None:
        def upload(arrays: tuple[np.ndarray | None, ...] | None) -> list[Any]:
            return [None if array is None else put(array, runtime) for array in arrays or ()]

        self._layers = layers
        self._blocks = [
            [*(upload(linear.folded()) for linear in block[:4]), upload(block.carried)]
            for block in (read() for read in layers.blocks)
        ]
        self._final_norm = upload(layers.final_norm)
        self._projection = upload(layers.projection and layers.projection.folded())
        self._is_exact = runtime.arithmetic == "float32"
        self._fused: Callable[..., tuple[Tensor, Tensor]] | None = None
        self._first_shape: torch.Size | None = None
        self.sequences_seen = 0

    def __call__(self, x: Tensor, is_token: Tensor | None = None) -> Tensor:
        """The vectors of embedded sequences (B, T, width). `is_token` is false in padding."""
        layers, mask = self._layers, None if is_token is None else is_token[:, None, None]
        normed = functional.layer_norm(x, x.shape[-1:], eps=layers.epsilon)
        for index, (qkv, mix, up, down, (first, second)) in enumerate(self._blocks, 1):
            mixed = functional.linear(normed, *qkv)
            q, k, v = mixed.unflatten(2, (3, layers.heads, -1)).permute(2, 0, 3, 1, 4)
            if index == len(self._blocks) and layers.pooling == "first":
                x, normed, q = x[:, :1], normed[:, :1], q[:, :, :1]
            attended = functional.scaled_dot_product_attention(q, k, v, mask)
            update = functional.linear(attended.transpose(1, 2).flatten(2), *mix)
            x, normed = self._add(x if first is None else normed * first, update)
            update = functional.linear(self._hidden(normed, *up), *down)
            x, normed = self._add(x if second is None else normed * second, update)
        self.sequences_seen += len(x)
        if self._final_norm:
            x = normed * self._final_norm[0] + self._final_norm[1]
        if layers.pooling == "first" or is_token is None:
            x = x.mean(dim=1)
        else:
            x = (x * (is_token / is_token.sum(dim=1, keepdim=True))[..., None]).sum(dim=1).to(x)
        return functional.linear(x, *self._projection) if self._projection else x

    def _hidden(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if self._layers.activation == "swiglu":
            gate, value = functional.linear(x, weight, bias).chunk(2, dim=-1)
            return functional.silu(gate) * value
        if self._is_exact:
            form = "tanh" if self._layers.activation == "gelu_tanh" else "none"
            return functional.gelu(functional.linear(x, weight, bias), approximate=form)
        # cuBLASLt applies GELU, in its tanh form, as it writes the product: one pass, not three.
        hidden = torch._addmm_activation(bias, x.flatten(0, 1), weight.T, use_gelu=True)
        return hidden.unflatten(0, x.shape[:2])

    def _add(self, x: Tensor, update: Tensor) -> tuple[Tensor, Tensor]:
        """The sum and its layer norm. No library fuses the two, so a long run compiles them."""
        self._first_shape = self._first_shape or x.shape
        is_long_run = not self._is_exact and self.sequences_seen >= COMPILE_AFTER
        if is_long_run and x.shape == self._first_shape:
            try:
                self._fused = self._fused or torch.compile(_add_and_norm, dynamic=False)
                return self._fused(x, update, self._layers.epsilon)
            except torch.OutOfMemoryError:
                raise
            except Exception:  # Triton, a C compiler or a writable folder may be missing.
                self._fused = _add_and_norm
        return _add_and_norm(x, update, self._layers.epsilon)
