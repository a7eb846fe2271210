"""Sends large calls on NumPy arrays to a GPU, and keeps their constant arrays there."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clust.kernels.arrays import Array, moved

# Estimates for a call's launches with the wait for them, and for copies from pageable memory.
_CALL_SECONDS, _BYTES_PER_SECOND = 2e-3, 5e9
_LEAST_RESIDENT_BYTES = 1 << 20


class GpuDeclinedError(Exception):
    """The GPU gave up on a call. With NumPy input, ``backend="auto"`` then runs it on the CPU."""


@dataclass(frozen=True)
class Preference:
    device: str
    _copies: dict[tuple[int, Any], tuple[weakref.ref, Array]] = field(default_factory=dict)

    def moved(self, array: Array, device: Any) -> Array:
        """`array` on `device`. The copy of a large constant one is kept for as long as it lives."""
        if not _is_constant(array) or array.nbytes < _LEAST_RESIDENT_BYTES:
            return moved(array, device)
        key, copies = (id(array), device), self._copies
        if key not in copies:
            copies[key] = weakref.ref(array, lambda _: copies.pop(key, None)), moved(array, device)
        return copies[key][1]

    def drop_copies(self) -> None:
        self._copies.clear()


preference: ContextVar[Preference | None] = ContextVar("device_preference", default=None)


@contextmanager
def prefer_device(device: object) -> Iterator[None]:
    """Under a CUDA `device`, ``backend="auto"`` runs large calls on NumPy arrays there too.

    Results are still NumPy arrays. A large read-only array is copied once, so it must not change
    inside the block. Any other `device` keeps NumPy input on the CPU. The choice reaches into
    `clust.threads` pools.
    """
    chosen = Preference(str(device)) if str(device).partition(":")[0] == "cuda" else None
    token = preference.set(chosen)
    try:
        yield
    finally:
        preference.reset(token)
        if chosen:
            chosen.drop_copies()


def repays_copies(saved_seconds: float, copied_bytes: int) -> bool:
    """Judged by shapes alone, so that a call's back end never depends on earlier calls."""
    return saved_seconds > _CALL_SECONDS + copied_bytes / _BYTES_PER_SECOND


def _is_constant(array: object) -> bool:
    """Read-only, and no view of something that can be written."""
    if not isinstance(array, np.ndarray) or array.flags.writeable:
        return False
    return array.base is None or _is_constant(array.base)
