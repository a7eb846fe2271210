"""Where the torch networks meet NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
import torch

from clust_plugins.pretrained.batches import Pending, gpu_too_small
from clust_plugins.pretrained.crop import MEAN, STD


class TorchNetwork(ABC):
    def __init__(self, device: str, dtype: str) -> None:
        self.device, self.dtype = device, getattr(torch, dtype)
        self._mean, self._std = self.put(MEAN), self.put(STD)

    def put(self, array: np.ndarray) -> torch.Tensor:
        try:
            return torch.tensor(array, device=self.device, dtype=self.dtype)
        except torch.OutOfMemoryError:
            raise gpu_too_small() from None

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
