"""Keeps slow results on disk, so that a stopped run goes on from where it was."""

from __future__ import annotations

import hashlib
import inspect
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from clust.api.registry import DISTRIBUTION
from clust.runtime.packing import pack, unpack

T = TypeVar("T")

#: Anything quicker is simply done again.
WORTH_SECONDS = 1.0


class Checkpoints:
    """Files in `folder`, if there is one. Each holds JSON data and arrays.

    `inputs` gives all that decides the results. It is called only when a file is to be read or
    written, which a short run never does.
    """

    def __init__(
        self, folder: Path | None = None, inputs: Callable[[], Sequence[Any]] = tuple
    ) -> None:
        self._folder, self._inputs = folder, inputs

    def keep(self, name: Sequence[Any], build: Callable[[], T]) -> T:
        """What an earlier run saved as `name`, else `build()`. Tuples come back as lists."""
        if (found := self.load(name)) is not None:
            return found
        start = time.monotonic()
        self.save(name, result := build(), time.monotonic() - start)
        return result

    def load(self, name: Sequence[Any]) -> Any:
        """None if it is missing or damaged."""
        if self._folder and self._folder.is_dir():
            with (
                suppress(OSError, SafetensorError, ValueError, LookupError, TypeError),
                safe_open(self._folder / self._file(name), "numpy") as file,
            ):
                arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
                return unpack(file.metadata()["data"], arrays)
        return None

    def save(self, name: Sequence[Any], data: Any, seconds: float) -> None:
        """A full disk, or a result that cannot be saved, costs only the resuming."""
        if self._folder and seconds >= WORTH_SECONDS:
            path, partial = self._folder / self._file(name), self._folder / "partial"
            with suppress(OSError, SafetensorError, TypeError):
                text, arrays = pack(data)
                self._folder.mkdir(parents=True, exist_ok=True)
                try:
                    save_file(arrays, partial, {"data": text})
                    partial.replace(path)
                finally:
                    partial.unlink(missing_ok=True)

    def within(self, *more: Any) -> Checkpoints:
        """Those of a part of the work, which `more` also decides."""
        return Checkpoints(self._folder, lambda: [self._key, *more])

    def _file(self, name: Sequence[Any]) -> str:
        return f"{digest([self._key, *name])}.safetensors"

    @cached_property
    def _key(self) -> str:
        return digest([metadata.version(DISTRIBUTION), *self._inputs()])


def digest(parts: Iterable[Any]) -> str:
    """Of arrays, and of anything else by its `repr`."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).data)
            part = part.shape, part.dtype
        total.update(repr(part).encode())
    return total.hexdigest()[:32]


def code_marks(components: Iterable[object]) -> list[Any]:
    """They change with the core, and with any module beside a component's own."""
    folders = {module.parent for module in Path(__file__).parents[1].rglob("__init__.py")}
    for component in components:
        with suppress(OSError, TypeError):
            folders.add(Path(inspect.getfile(type(component))).parent)
    files = sorted(file for folder in folders for file in folder.glob("*.py"))
    return [(file.name, file.stat().st_mtime_ns) for file in files]
