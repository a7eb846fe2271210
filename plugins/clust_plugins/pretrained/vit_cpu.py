"""The DINOv2 forward pass for one picture, in NumPy and clust's kernels."""

from functools import partial

import numpy as np

from clust.kernels import Backend, FrozenLinear, self_attention
from clust.threads import map_ordered, serial_blas
from clust_plugins.pretrained.crop import MEAN, STD
from clust_plugins.pretrained.vit_weights import VitWeights


class CpuVit:
    def __init__(self, vit: VitWeights, backend: Backend) -> None:
        self._vit, self._backend = vit, backend
        with serial_blas:
            # This one map stays in float32: rounded, it loses the faint detail of smooth pictures.
            self._projection = (vit.patch_projection() / np.tile(STD, vit.patch**2)).T.copy()
            self._offsets = vit.token_offsets()
            self._offsets[1:] -= np.tile(MEAN, vit.patch**2) @ self._projection
        self._blocks = [*map_ordered(self._block, range(vit.depth))]
        self._final_norm = vit.final_norm()

    def _block(self, index: int) -> list[FrozenLinear]:
        qkv, mix, up, down = self._vit.block(index)
        linear, epsilon = partial(FrozenLinear, backend=self._backend), self._vit.epsilon
        return [
            linear(*qkv, norm_epsilon=epsilon),
            linear(*mix),
            linear(*up, norm_epsilon=epsilon, gelu=not self._vit.swiglu),
            linear(*down),
        ]

    def __call__(self, crop: np.ndarray) -> np.ndarray:
        vit = self._vit
        patches = crop.reshape(vit.grid, vit.patch, vit.grid, -1).swapaxes(1, 2)
        x = self._offsets.copy()
        x[1:] += patches.reshape(vit.grid**2, -1).astype(np.float32) @ self._projection
        for index, (qkv, mix, up, down) in enumerate(self._blocks):
            needed = 1 if index == vit.depth - 1 else len(x)
            attended = self_attention(qkv(x), vit.heads, queries=needed, backend=self._backend)
            x = mix(attended, x[:needed])
            hidden = up(x)
            if vit.swiglu:
                gate, value = np.split(hidden, 2, axis=1)
                hidden = gate * (0.5 + 0.5 * np.tanh(gate / 2)) * value
            x = down(hidden, x)
        scale, shift = self._final_norm
        return (x - x.mean()) / np.sqrt(x.var() + vit.epsilon) * scale + shift
