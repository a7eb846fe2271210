"""A vision transformer on the CPU, one picture at a time."""

import numpy as np

from clust.kernels import PixelLinear
from clust.nn.transformer import Runtime
from clust.nn.transformer.cpu import CpuTransformer
from clust.nn.transformer.layers import PictureModel
from clust.threads import serial_blas
from clust_plugins.pretrained.preparation import Preparation


class CpuVit:
    def __init__(self, model: PictureModel, preparation: Preparation, runtime: Runtime) -> None:
        self._patch, self._grid = model.patch, preparation.side // model.patch
        mean, std = np.tile(np.array([preparation.mean, preparation.std], "f"), model.patch**2)
        weight = model.patch_weight / std
        self._embed = PixelLinear(weight, backend=runtime.backend)
        with serial_blas:
            self._offsets = model.offsets(self._grid, self._grid)
            self._offsets[-(self._grid**2) :] -= weight @ mean
        self._transformer = CpuTransformer(model.layers, runtime)

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        grid, patch = self._grid, self._patch
        pixels = pictures[0, : grid * patch, : grid * patch]
        patches = pixels.reshape(grid, patch, grid, -1).swapaxes(1, 2).reshape(grid**2, -1)
        x = self._offsets.copy()
        x[-(grid**2) :] += self._embed(patches)
        return self._transformer(x, [len(x)])
