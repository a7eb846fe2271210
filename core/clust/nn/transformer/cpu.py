"""The forward pass in NumPy and clust's kernels, on the calling thread."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from clust.kernels import FrozenLinear, self_attention
from clust.nn.transformer.layers import Block, Layers
from clust.nn.transformer.runtime import Runtime
from clust.threads import map_ordered, serial_blas


class CpuTransformer:
    def __init__(self, layers: Layers, runtime: Runtime) -> None:
        self._layers, self._backend = layers, runtime.backend
        with serial_blas:
            self._blocks = [*map_ordered(self._freeze, layers.blocks)]

    def _freeze(self, read: Callable[[], Block]) -> list[FrozenLinear]:
        qkv, mix, up, down, carried = read()
        linear, epsilon = partial(FrozenLinear, backend=self._backend), self._layers.epsilon
        first, second = (None if scale is None else (scale, epsilon) for scale in carried)
        activation = self._layers.activation
        return [
            linear(*qkv, norm_epsilon=epsilon),
            linear(*mix, residual_norm=first),
            linear(
                *up,
                norm_epsilon=epsilon,
                gelu="tanh" if activation == "gelu_tanh" else activation == "gelu",
            ),
            linear(*down, residual_norm=second),
        ]

    def __call__(self, x: np.ndarray, lengths: Sequence[int]) -> np.ndarray:
        """A vector for each sequence, whose embedded tokens follow one another in `x`."""
        layers, starts = self._layers, np.cumsum([0, *lengths[:-1]])
        attend = partial(self_attention, heads=layers.heads, lengths=lengths, backend=self._backend)
        for index, (qkv, mix, up, down) in enumerate(self._blocks, 1):
            if index == len(self._blocks) and layers.pooling == "first":
                x = mix(attend(qkv(x), queries=1), x[starts])
            else:
                x = mix(attend(qkv(x), queries=max(lengths)), x)
            hidden = up(x)
            if layers.activation == "swiglu":
                gate, value = np.split(hidden, 2, axis=1)
                hidden = gate * (0.5 + 0.5 * np.tanh(gate / 2)) * value
            x = down(hidden, x)
        if layers.final_norm:
            x = x - x.mean(axis=1, keepdims=True)
            x /= np.sqrt(np.einsum("ij,ij->i", x, x)[:, None] / x.shape[1] + layers.epsilon)
        if layers.pooling == "mean":
            x = np.add.reduceat(x, starts) / np.array(lengths, np.float32)[:, None]
        if layers.final_norm:
            x = x * layers.final_norm.scale + layers.final_norm.shift
        if layers.projection:
            # Not by BLAS, whose rounding of a row depends on the number of rows.
            x = np.einsum("ni,oi->no", x, layers.projection.weight) + layers.projection.bias
        return x
