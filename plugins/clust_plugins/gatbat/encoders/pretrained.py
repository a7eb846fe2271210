"""What the pretrained encoders share: the weights, the crop and the run over a folder."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from clust import Context, Encoder, Images, option
from clust.threads import torch_threads
from clust_plugins.gatbat.encoders import checkpoint
from clust_plugins.gatbat.encoders.checkpoint import Checkpoint

RESIZE, CROP = 256, 224
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
STD = np.array([0.229, 0.224, 0.225], np.float32) * 255

#: Maps uint8 crops (B, CROP, CROP, 3) to float32 vectors (B, width).
Network = Callable[[np.ndarray], np.ndarray]


def central_crop(picture: Image.Image) -> np.ndarray:
    """The central CROP pixels of the picture, once its short side is scaled to RESIZE."""
    short = min(picture.size)
    edges = []
    for side in picture.size:
        scaled = RESIZE * side // short
        start = (scaled - CROP) // 2
        edges.append((start * side / scaled, (start + CROP) * side / scaled))
    (left, right), (top, bottom) = edges
    box = (left, top, right, bottom)
    return np.asarray(picture.resize((CROP, CROP), Image.Resampling.BICUBIC, box))


class PretrainedEncoder(Encoder):
    """A frozen network that was trained on ImageNet-style crops."""

    accepts = ("images",)
    distance = "cosine"
    name: ClassVar[str]
    model_type: ClassVar[str]

    weights: str | None = option(
        None, "A folder with config.json and model.safetensors, used instead of a download"
    )

    @property
    @abstractmethod
    def repository(self) -> str: ...

    @staticmethod
    @abstractmethod
    def load(source: Checkpoint, device: str) -> Network: ...

    def check(self, context: Context) -> None:
        self._checkpoint(context)

    def cache_key(self, context: Context) -> str:
        return f"{self.name} {self._checkpoint(context).identity} {context.device} float32"

    def transform(self, items: Images, context: Context) -> np.ndarray:
        network = _loaded(self.load, self._checkpoint(context), context.device)
        rows = []
        # One picture per thread: no sum is ever split, so threads and batches change no bit.
        with context.progress.task("Encoding", len(items)) as advance, torch_threads(1):
            for row in items.read(lambda picture: network(central_crop(picture)[None])[0]):
                rows.append(row)
                advance(1)
            advance(len(items) - len(rows))
        return np.stack(rows) if rows else np.empty((0, 0), np.float32)

    def _checkpoint(self, context: Context) -> Checkpoint:
        if self.weights is not None:
            found = checkpoint.from_folder(Path(self.weights).expanduser(), self.repository)
        elif cached := checkpoint.from_hub_cache(self.repository):
            found = cached
        else:
            found = checkpoint.download(self.repository, f"{self.name}.weights")
        found.validate(self.model_type)
        return found


@lru_cache(maxsize=1)
def _loaded(load: Callable[[Checkpoint, str], Network], source: Checkpoint, device: str) -> Network:
    # A cached run calls `transform` once per chunk.
    return load(source, device)
