"""A vision transformer on the CPU, one picture at a time."""

import numpy as np

from clust.nn.transformer import Runtime
from clust.nn.transformer.cpu import CpuTransformer
from clust.nn.transformer.layers import PictureModel
from clust.threads import serial_blas
from clust_plugins.pretrained.preparation import Preparation


class CpuVit:
    def __init__(self, model: PictureModel, preparation: Preparation, runtime: Runtime) -> None:
        self._patch, self._grid = model.patch, preparation.side // model.patch
        mean, std = np.tile(np.array([preparation.mean, preparation.std], "f"), model.patch**2)
        with serial_blas:
            # This one map stays in float32: rounded, it loses the faint detail of smooth pictures.
            self._projection = (model.patch_weight / std).T.copy()
            self._offsets = model.offsets(self._grid, self._grid)
            self._offsets[-(self._grid**2) :] -= mean @ self._projection
        self._transformer = CpuTransformer(model.layers, runtime)

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        grid, patch = self._grid, self._patch
        pixels = pictures[0, : grid * patch, : grid * patch]
        patches = pixels.reshape(grid, patch, grid, -1).swapaxes(1, 2).astype(np.float32, "C")
        x = self._offsets.copy()
        x[-(grid**2) :] += patches.reshape(grid**2, -1) @ self._projection
        return self._transformer(x, [len(x)])
