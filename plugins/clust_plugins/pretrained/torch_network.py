"""Where the torch networks meet NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial

import numpy as np
import torch

from clust.nn.transformer import Runtime
from clust.nn.transformer.gpu import put
from clust_plugins.pretrained.batches import Pending
from clust_plugins.pretrained.preparation import Preparation


class TorchNetwork(ABC):
    def __init__(self, preparation: Preparation, runtime: Runtime) -> None:
        self.device, self.put = runtime.device, partial(put, runtime=runtime)
        self._mean, self._std = map(self.put, np.array([preparation.mean, preparation.std]))

    @abstractmethod
    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """The vectors of normalised pixels (B, height, width, 3)."""

    @torch.inference_mode()
    def encode(self, crops: torch.Tensor) -> torch.Tensor:
        """The float32 vectors of uint8 crops that are on the device."""
        return self.forward((crops - self._mean).div_(self._std)).float()

    def start(self, crops: Iterable[np.ndarray]) -> Pending:
        """Queue the upload, the network and the download, and wait for none of them."""
        arrays, on_gpu = list(crops), self.device == "cuda"
        # Only pinned memory is copied in the background.
        staged = torch.empty((len(arrays), *arrays[0].shape), dtype=torch.uint8, pin_memory=on_gpu)
        np.stack(arrays, out=staged.numpy())
        vectors = self.encode(staged.to(self.device, non_blocking=True))
        if not on_gpu:
            return vectors.numpy
        fetched, arrived = vectors.to("cpu", non_blocking=True), torch.cuda.Event(blocking=True)
        arrived.record()

        def wait() -> np.ndarray:
            arrived.synchronize()
            return fetched.numpy()

        return wait

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        return self.start(crops)()
