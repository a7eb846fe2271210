"""Finds pretrained weights in a folder, in the Hugging Face cache or on the hub."""

import hashlib
import json
import shlex
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from clust.errors import InputError

CONFIG, WEIGHTS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """A model's folder, in the layout that transformers saves."""

    folder: Path
    #: Changes whenever the files do.
    identity: str

    def setting(self, name: str) -> Any:
        with self._reading(CONFIG):
            return json.loads((self.folder / CONFIG).read_bytes())[name]

    def reader(self) -> Callable[[str], np.ndarray]:
        """A function that reads one tensor of the backbone into a new float32 array."""
        with self._reading(WEIGHTS):
            file = safe_open(self.folder / WEIGHTS, "numpy")
        names = set(file.keys())
        # A checkpoint with a classifier on top keeps the backbone under the model's type.
        prefix = f"{self.setting('model_type')}."

        def read(name: str) -> np.ndarray:
            with self._reading(WEIGHTS):
                tensor = file.get_tensor(prefix + name if prefix + name in names else name)
            return tensor.astype(np.float32, copy=False)

        return read

    def mark(self) -> int:
        """Tells these weights from others wherever they are kept, without reading them all."""
        with self._reading(WEIGHTS), (self.folder / WEIGHTS).open("rb") as file:
            file.seek(max(0, (self.folder / WEIGHTS).stat().st_size - (1 << 20)))
            return zlib.crc32(file.read())

    def validate(self, model_type: str) -> None:
        if (found := self.setting("model_type")) != model_type:
            raise InputError(f"{self.folder} holds a model of type {found!r}, not {model_type!r}.")
        self.reader()

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"Cannot read {self.folder / name}: {reason}.") from error


def from_folder(folder: Path, repository: str) -> Checkpoint:
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / name).is_file()]:
        raise InputError(
            f"The weights folder {folder} has no {' and no '.join(missing)}. "
            f"Fill it with: {_fetch_command(repository, shlex.quote(str(folder)))}"
        )
    stamps = tuple((folder / name).stat().st_ctime_ns for name in (CONFIG, WEIGHTS))
    return Checkpoint(folder, _content_hash(folder.resolve(), stamps))


@lru_cache
def _content_hash(folder: Path, _stamps: tuple[int, ...]) -> str:
    digest = hashlib.sha256()
    for name in (CONFIG, WEIGHTS):
        try:
            with (folder / name).open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        except OSError as error:
            raise InputError(f"Cannot read {folder / name}: {error.strerror}.") from error
    return f"sha256:{digest.hexdigest()[:16]}"


def from_hub_cache(repository: str) -> Checkpoint | None:
    """The copy in the Hugging Face cache, if it is whole. Makes no connection."""
    # The layout is documented; the library's own look-up would import its whole HTTP client.
    from huggingface_hub.constants import HF_HUB_CACHE

    home = Path(HF_HUB_CACHE, "models--" + repository.replace("/", "--"))
    if not (home / "refs" / "main").is_file():
        return None
    commit = (home / "refs" / "main").read_text().strip()
    folder = home / "snapshots" / commit
    if all((folder / name).is_file() for name in (CONFIG, WEIGHTS)):
        return Checkpoint(folder, f"{repository}@{commit[:12]}")
    return None


def download(repository: str, option: str) -> Checkpoint:
    """Fetch a model into the Hugging Face cache. `option` is how the user would name a folder."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        # A download retries for a long time; this single request finds a dead network at once.
        get_hf_file_metadata(hf_hub_url(repository, CONFIG), timeout=10)
        for name in (CONFIG, WEIGHTS):
            hf_hub_download(repository, name)
        if checkpoint := from_hub_cache(repository):
            return checkpoint
        reason = "the copy in the cache is incomplete"
    except Exception as error:  # The HTTP client and its errors differ between hub releases.
        reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    raise InputError(
        f"The weights {repository} are not on this machine and could not be downloaded ({reason}). "
        f"Where there is a connection, run `{_fetch_command(repository, 'FOLDER')}`, "
        f"then pass --set {option}=FOLDER."
    )


def _fetch_command(repository: str, folder: str) -> str:
    return f"hf download {repository} {CONFIG} {WEIGHTS} --local-dir {folder}"
