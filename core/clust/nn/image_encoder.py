"""The base of encoders that learn a network and a clustering head from the images themselves."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from torch import nn

from clust.api.components import Encoder
from clust.api.context import Context
from clust.api.options import option
from clust.errors import InputError
from clust.inputs.images.items import Images
from clust.nn.augment import as_images
from clust.nn.pixels import is_grey, read_pixels, to_grey
from clust.nn.precision import exact_convolutions
from clust.nn.state import in_batches
from clust.threads import thread_count, torch_threads

SMALLEST_SIDE = 8
_BATCH = 64


class TrainedImageEncoder(Encoder):
    """Reads the pictures into one array, trains on it for one K, and embeds pictures."""

    accepts = ("images",)
    name: ClassVar[str]

    side: int | None = option(
        None,
        "Resize to this square; by default 32, unless all have one size of at most 96",
        low=SMALLEST_SIDE,
        high=256,
    )
    precision: Literal["fast", "float32"] = option(
        "fast", "fast trains in bfloat16 where the processor has it"
    )

    @abstractmethod
    def train(self, pixels: np.ndarray, context: Context) -> None:
        """Learn from bytes (N, H, W, C), and keep the result. `shape_` holds H, W and C."""

    @abstractmethod
    def trained_network(self) -> nn.Module:
        """The fitted network: images (B, C, H, W) from 0 to 1 -> vectors."""

    @property
    def needs_n_clusters(self) -> bool:
        return True

    def with_head(self) -> Self:
        return self

    def fit_transform(self, items: Images, context: Context) -> np.ndarray:
        if context.n_clusters < 2:
            raise InputError(f"{self.name} trains for at least 2 clusters. Raise -k.")
        pixels = read_pixels(items, (self.side, self.side) if self.side else None)
        if not len(pixels):
            return np.empty((0, 0), np.float32)
        self._check(pixels, context.n_clusters)
        if is_grey(pixels):
            pixels = to_grey(pixels)
        self.shape_ = list(pixels.shape[1:])
        with torch_threads(thread_count()):
            self.train(pixels, context)
        return self._embed(pixels, context)

    def transform(self, items: Images, context: Context) -> np.ndarray:
        height, width, channels = self.shape_
        pixels = read_pixels(items, (height, width))
        if not len(pixels):
            return np.empty((0, 0), np.float32)
        return self._embed(to_grey(pixels) if channels == 1 else pixels, context)

    def _check(self, pixels: np.ndarray, n_clusters: int) -> None:
        height, width = pixels.shape[1:3]
        if min(height, width) < SMALLEST_SIDE:
            raise InputError(
                f"{self.name} needs images of at least {SMALLEST_SIDE} x {SMALLEST_SIDE} pixels, "
                f"not {width} x {height}. Use --encoder pixels, or --set {self.name}.side=16."
            )
        distinct = set()
        for picture in pixels:
            distinct.add(picture.tobytes())
            if len(distinct) == n_clusters:
                return
        raise InputError(
            f"Cannot make {n_clusters} clusters of {len(distinct)} distinct images. Lower -k."
        )

    def _embed(self, pixels: np.ndarray, context: Context) -> np.ndarray:
        network = self.trained_network().to(context.device)

        def embed(batch: torch.Tensor) -> torch.Tensor:
            # Rounding follows the batch's size, and equal pictures must get equal vectors.
            full = batch[torch.arange(_BATCH) % len(batch)].to(context.device)
            return network(as_images(full))[: len(batch)].cpu()

        with torch_threads(thread_count()), exact_convolutions():
            return in_batches(embed, torch.from_numpy(pixels), _BATCH).numpy()
