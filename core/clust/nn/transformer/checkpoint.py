"""Reads a model's folder, in the layout that transformers saves."""

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from clust.errors import InputError
from clust.runtime.tensor_files import TensorFile

CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
#: Gives one tensor by its name, as float32. The array may be a read-only view of the file.
Reader = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class Checkpoint:
    """Equal to another only while its files are the same, so it can key a loaded model."""

    folder: Path
    #: A hash of the weights and their config, the same wherever they are kept.
    identity: str

    @classmethod
    def at(cls, folder: Path) -> "Checkpoint":
        with _reading(folder / CONFIG):
            config = json.dumps(json.loads((folder / CONFIG).read_bytes()), sort_keys=True)
        with _reading(folder / WEIGHTS):
            path = (folder / WEIGHTS).resolve()
            weights = _sha256(path, path.stat().st_ctime_ns, path.stat().st_mtime_ns)
        return cls(folder, hashlib.sha256(f"{config} {weights}".encode()).hexdigest()[:16])

    def settings(self, file: str = CONFIG) -> dict[str, Any]:
        """One of the folder's JSON files; empty if there is no such file."""
        if not (self.folder / file).is_file():
            return {}
        with self.reading(file):
            return {**json.loads((self.folder / file).read_bytes())}

    def setting(self, name: str) -> Any:
        with self.reading(CONFIG):
            return self.settings()[name]

    def reader(self, *prefixes: str) -> Reader:
        """A tensor's name may follow the model's type, as it does under a classifier, or one of
        `prefixes`."""
        starts = [*prefixes, f"{self.setting('model_type')}."]
        with self.reading(WEIGHTS):
            tensors = TensorFile(self.folder / WEIGHTS)

        def read(name: str) -> np.ndarray:
            with self.reading(WEIGHTS):
                tensor = tensors[next((s + name for s in starts if s + name in tensors), name)]
                if tensor.dtype.kind != "f":
                    raise ValueError(f"{name} holds {tensor.dtype}, not floating-point numbers")
            return tensor.astype(np.float32, copy=False)

        return read

    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        try:
            return Tokenizer.from_file(str(self.folder / TOKENIZER))
        except Exception as error:  # The library raises no narrower type.
            raise InputError(f"Cannot read {self.folder / TOKENIZER}: {error}.") from error

    def bind(self, encoder: object, name: str) -> None:
        """Have `encoder` remember these weights, or refuse them if it was fitted with others."""
        mark = vars(encoder).setdefault("weights_mark_", self.identity)
        if mark != (self.identity if isinstance(mark, str) else self._mark_of_format_1()):
            raise InputError(
                f"The {name} weights in {self.folder} are not those that the model was fitted "
                f"with. Name them with --set {name}.weights=FOLDER."
            )

    def _mark_of_format_1(self) -> int:
        return zlib.crc32(np.memmap(self.folder / WEIGHTS, mode="r")[-(1 << 20) :].data)

    def reading(self, file: str) -> AbstractContextManager[None]:
        """A context in which a fault in `file` becomes a message that names it."""
        return _reading(self.folder / file)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"Cannot read {path}: {reason}.") from error


@lru_cache
def _sha256(path: Path, *_stamps: int) -> str:
    # The Hugging Face cache names a large file by this very hash.
    if path.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", path.name):
        return path.name
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
