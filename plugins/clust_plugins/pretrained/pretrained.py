"""What the pretrained encoders share: the weights, the choice of runtime and the run itself."""

from __future__ import annotations

import json
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from clust import Context, Encoder, Images, option
from clust.nn.transformer import (
    Checkpoint,
    HubModel,
    Precision,
    Runtime,
    choose_runtime,
    find_weights,
)
from clust.nn.transformer.layers import PictureModel
from clust.threads import serial_blas, torch_threads
from clust_plugins.pretrained.batches import Network, run_in_batches
from clust_plugins.pretrained.preparation import Framing, Preparation
from clust_plugins.pretrained.vit_cpu import CpuVit

if TYPE_CHECKING:
    from clust_plugins.pretrained.torch_network import TorchNetwork

#: Part of the cache key: raise it whenever the same options give other vectors.
_REVISION = 6


class PretrainedEncoder(Encoder):
    """A frozen network that reads a square of pixels."""

    accepts = ("images",)
    distance = "cosine"
    name: ClassVar[str]
    #: For weights that come without a preprocessor config.
    usual_preparation: ClassVar[Preparation] = Preparation()

    weights: Path | None = option(
        None, "A folder with config.json and model.safetensors, used instead of a download"
    )
    precision: Precision = option(
        "fast", "float32 decodes pictures at full size and gives the published model's result"
    )
    framing: Framing = option(
        "auto", "auto frames a photo as the model expects, and a wide or tall picture whole"
    )

    @property
    @abstractmethod
    def hub_model(self) -> HubModel: ...

    @classmethod
    @abstractmethod
    def network(cls, source: Checkpoint, preparation: Preparation, runtime: Runtime) -> Network:
        """With torch, a `TorchNetwork`. Any other is given one picture at a time."""

    def runtime(self, context: Context) -> Runtime:
        return choose_runtime(context, self.precision)

    def find_weights(self, context: Context) -> Checkpoint:
        return find_weights(self.hub_model, self.weights, f"{self.name}.weights", context.progress)

    def preparation(self, source: Checkpoint) -> Preparation:
        """The one that it was fitted with, whatever the folder of the weights says by now."""
        if fitted := vars(self).get("preparation_"):
            return Preparation(**fitted | {key: tuple(fitted[key]) for key in ("mean", "std")})
        return self.usual_preparation.as_saved_in(source)

    def check(self, context: Context) -> None:
        (source := self.find_weights(context)).bind(self, self.name)
        self.preparation_ = json.loads(json.dumps(self.preparation(source)._asdict()))

    def cache_key(self, context: Context) -> str:
        source = self.find_weights(context)
        pixels = zlib.crc32(repr(self.preparation(source)).encode())
        return (
            f"{self.name} {source.identity} precision={self.precision} framing={self.framing} "
            f"({self.runtime(context)}, pixels {pixels:08x}, r{_REVISION})"
        )

    def transform(self, items: Images, context: Context) -> np.ndarray:
        source, runtime = self.find_weights(context), self.runtime(context)
        vectors, count = np.empty((0, 0), np.float32), 0
        with context.progress.task("Encoding", len(items)) as advance:
            for rows in self._encode(items, source, runtime):
                if not count:
                    vectors = np.empty((len(items), rows.shape[1]), np.float32)
                vectors[count : count + len(rows)] = rows
                count += len(rows)
                advance(len(rows))
            advance(len(items) - count)
        return vectors[:count]

    def _encode(self, items: Images, source: Checkpoint, runtime: Runtime) -> Iterator[np.ndarray]:
        preparation, exact = self.preparation(source), self.precision == "float32"
        network = _load(type(self), source, preparation, runtime)
        cut = partial(preparation.squares, framing=self.framing, exact=exact)
        # Decoding a JPEG to less than this moves its vector as much as int8 does.
        min_side = None if exact else preparation.side * 3 // 2
        if runtime.device == "cuda":
            yield from run_in_batches(
                cast("TorchNetwork", network).start, items.read(cut, min_side)
            )
            return
        # Each thread takes a picture from file to vector. No sum is split among threads and
        # there is no batch, so neither can change a bit of the result.
        with torch_threads(1) if runtime.library == "torch" else serial_blas:
            yield from items.read(
                lambda picture: np.mean([network(one[None]) for one in cut(picture)], axis=0),
                min_side,
            )


class VitEncoder(PretrainedEncoder):
    @staticmethod
    @abstractmethod
    def read_model(source: Checkpoint) -> PictureModel: ...

    @classmethod
    def network(cls, source: Checkpoint, preparation: Preparation, runtime: Runtime) -> Network:
        if runtime.library == "kernels":
            return CpuVit(cls.read_model(source), preparation, runtime)
        from clust_plugins.pretrained.vit_torch import TorchVit

        return TorchVit(cls.read_model(source), preparation, runtime)


# Kept, because the embedding cache and workers call `transform` once per chunk; and kept here, so
# that an encoder pickles without it. There is room for each of several views.
@lru_cache(maxsize=3)
def _load(
    encoder: type[PretrainedEncoder], source: Checkpoint, preparation: Preparation, runtime: Runtime
) -> Network:
    return encoder.network(source, preparation, runtime)
