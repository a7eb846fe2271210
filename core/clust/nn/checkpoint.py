"""Keeps a training's tensors on disk, so that a stopped run can go on."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from clust.api.context import Context
from clust.runtime.checkpoints import code_marks, digest

#: Seconds between saves; a training that is shorter never writes.
INTERVAL = 10.0


class Checkpoint:
    """One file in `context.workspace`, named after `identity`, the settings and the code."""

    def __init__(self, context: Context, trained: object, identity: Sequence[Any]) -> None:
        self._saved_at = time.monotonic()
        self._path = None
        if context.workspace:
            shared = context.seed, context.device, context.requested_clusters, context.settings
            name = digest([*shared, code_marks([trained]), *identity])
            self._path = context.workspace / f"{name}.safetensors"

    def restore(self, tensors: Mapping[str, Tensor]) -> bool:
        """Fill `tensors` from the file, unless it is missing, damaged or holds something else."""
        saved = {}
        if self._path:
            with suppress(OSError, SafetensorError):
                saved = load_file(self._path)
        if _shapes(saved) != _shapes(tensors):
            return False
        for name, value in saved.items():
            tensors[name].copy_(value)
        return True

    def save_if_due(self, tensors: Mapping[str, Tensor]) -> None:
        if self._path and time.monotonic() - self._saved_at >= INTERVAL:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            partial = self._path.with_suffix(".partial")
            save_file({name: value.contiguous() for name, value in tensors.items()}, partial)
            partial.replace(self._path)
            self._saved_at = time.monotonic()


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in tensors.items()}
