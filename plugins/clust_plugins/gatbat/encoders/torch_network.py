"""Where the torch networks meet NumPy."""

from abc import ABC, abstractmethod

import numpy as np
import torch

from clust_plugins.gatbat.encoders.batches import gpu_too_small
from clust_plugins.gatbat.encoders.crop import MEAN, STD


class TorchNetwork(ABC):
    def __init__(self, device: str, dtype: str) -> None:
        self._device, self._dtype = device, getattr(torch, dtype)
        self._mean, self._std = self.put(MEAN), self.put(STD)

    def put(self, array: np.ndarray) -> torch.Tensor:
        try:
            return torch.tensor(array, device=self._device, dtype=self._dtype)
        except torch.OutOfMemoryError:
            raise gpu_too_small() from None

    @abstractmethod
    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """The vectors of normalised pixels (B, height, width, 3)."""

    @torch.inference_mode()
    def __call__(self, crops: np.ndarray) -> np.ndarray:
        pixels = (torch.tensor(crops, device=self._device) - self._mean) / self._std
        return self.forward(pixels).float().cpu().numpy()
