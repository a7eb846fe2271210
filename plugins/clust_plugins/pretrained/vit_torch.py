"""A vision transformer in torch."""

from torch import Tensor
from torch.nn import functional

from clust.nn.transformer import Runtime
from clust.nn.transformer.gpu import TorchTransformer
from clust.nn.transformer.layers import PictureModel
from clust_plugins.pretrained.preparation import Preparation
from clust_plugins.pretrained.torch_network import TorchNetwork


class TorchVit(TorchNetwork):
    def __init__(self, model: PictureModel, preparation: Preparation, runtime: Runtime) -> None:
        super().__init__(preparation, runtime)
        self._patch, self._grid = model.patch, preparation.side // model.patch
        self._projection = self.put(model.patch_weight)
        self._offsets = self.put(model.offsets(self._grid, self._grid))
        self.transformer = TorchTransformer(model.layers, runtime)

    def forward(self, pixels: Tensor) -> Tensor:
        grid, patch, count = self._grid, self._patch, len(pixels)
        pixels = pixels[:, : grid * patch, : grid * patch]
        patches = pixels.reshape(count, grid, patch, grid, -1).transpose(2, 3)
        projected = functional.linear(patches.reshape(count, grid**2, -1), self._projection)
        leading = len(self._offsets) - grid**2
        return self.transformer(functional.pad(projected, (0, 0, leading, 0)) + self._offsets)
