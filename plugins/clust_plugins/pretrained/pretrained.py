"""What the pretrained encoders share: the weights, the choice of runtime and the run itself."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, cast

import numpy as np

from clust import Context, Encoder, Images, InputError, option
from clust.threads import serial_blas, torch_threads
from clust_plugins.pretrained import checkpoint
from clust_plugins.pretrained.batches import Network, run_in_batches
from clust_plugins.pretrained.checkpoint import Checkpoint
from clust_plugins.pretrained.crop import CROP, central_crop

if TYPE_CHECKING:
    from clust_plugins.pretrained.torch_network import TorchNetwork

#: Part of the cache key: raise it whenever the same options give other vectors.
_REVISION = 4
#: Decoding a JPEG to less than this moves its vector as much as int8 does.
_DECODED_SIDE = CROP * 3 // 2


class Runtime(NamedTuple):
    library: Literal["kernels", "torch"]
    device: str
    arithmetic: str


class PretrainedEncoder(Encoder):
    """A frozen network that was trained on ImageNet-style crops."""

    accepts = ("images",)
    distance = "cosine"
    name: ClassVar[str]
    model_type: ClassVar[str]

    weights: Path | None = option(
        None, "A folder with config.json and model.safetensors, used instead of a download"
    )
    precision: Literal["fast", "float32"] = option(
        "fast", "float32 decodes pictures at full size and gives the published model's result"
    )

    @property
    @abstractmethod
    def repository(self) -> str:
        """The model's name on Hugging Face."""

    @abstractmethod
    def cpu_runtime(self) -> Runtime: ...

    @staticmethod
    @abstractmethod
    def network(source: Checkpoint, runtime: Runtime) -> Network:
        """With torch, a `TorchNetwork`. Any other is given one crop at a time."""

    def check(self, context: Context) -> None:
        source = self.find_weights(context)
        mark = source.mark()
        if vars(self).setdefault("weights_mark_", mark) != mark:
            raise InputError(
                f"The {self.name} weights in {source.folder} are not those that "
                f"the model was fitted with. Name them with --set {self.name}.weights=FOLDER."
            )

    def cache_key(self, context: Context) -> str:
        identity, runtime = self.find_weights(context).identity, " ".join(self._runtime(context))
        return f"{self.name} {identity} precision={self.precision} ({runtime}, r{_REVISION})"

    def transform(self, items: Images, context: Context) -> np.ndarray:
        runtime = self._runtime(context)
        network = _load(type(self), self.find_weights(context), runtime)
        vectors, count = np.empty((0, 0), np.float32), 0
        with context.progress.task("Encoding", len(items)) as advance:
            for rows in self._encode(items, network, runtime):
                if not count:
                    vectors = np.empty((len(items), rows.shape[1]), np.float32)
                vectors[count : count + len(rows)] = rows
                count += len(rows)
                advance(len(rows))
            advance(len(items) - count)
        return vectors[:count]

    def _encode(self, items: Images, network: Network, runtime: Runtime) -> Iterator[np.ndarray]:
        exact = self.precision == "float32"
        crop, min_side = partial(central_crop, exact=exact), None if exact else _DECODED_SIDE
        if runtime.device == "cuda":
            yield from run_in_batches(
                cast("TorchNetwork", network).start, items.read(crop, min_side)
            )
            return
        # Each thread takes a picture from file to vector. No sum is split among threads and
        # there is no batch, so neither can change a bit of the result.
        with torch_threads(1) if runtime.library == "torch" else serial_blas:
            yield from items.read(lambda picture: network(crop(picture)[None]), min_side)

    def _runtime(self, context: Context) -> Runtime:
        if context.device == "cuda":
            return Runtime("torch", "cuda", "float16" if self.precision == "fast" else "float32")
        return self.cpu_runtime()

    def find_weights(self, context: Context) -> Checkpoint:
        if self.weights is not None:
            found = checkpoint.from_folder(Path(self.weights), self.repository)
        elif cached := checkpoint.from_hub_cache(self.repository):
            found = cached
        else:
            with context.progress.task(f"Downloading {self.repository}"):
                found = checkpoint.download(self.repository, f"{self.name}.weights")
        found.validate(self.model_type)
        return found


# Kept, because the embedding cache and workers call `transform` once per chunk; and kept here, so
# that an encoder pickles without it.
@lru_cache(maxsize=1)
def _load(encoder: type[PretrainedEncoder], source: Checkpoint, runtime: Runtime) -> Network:
    return encoder.network(source, runtime)
