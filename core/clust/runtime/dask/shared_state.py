"""What the tasks of a stage share, packed for the journey and kept on each worker."""

from __future__ import annotations

import dataclasses
import io
import pickle
import threading
from collections import OrderedDict
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import cloudpickle
import numpy as np
from distributed import Worker, get_worker

from clust.api.context import Context
from clust.api.progress import Progress
from clust.api.registry import DISTRIBUTION
from clust.errors import InputError
from clust.kernels import prefer_device
from clust.runtime.checkpoints import Checkpoints
from clust.threads import limit_threads

#: A killed job cannot take its state back, so a worker forgets the oldest.
_MOST_HELD = 4


@dataclass(eq=False)
class PackedState:
    """A pickle with its arrays kept apart, so that Dask sends them without a copy."""

    pickled: bytes
    buffers: list[np.ndarray]
    version: str = dataclasses.field(default_factory=lambda: metadata.version(DISTRIBUTION))

    @classmethod
    def of(cls, state: Any) -> PackedState:
        file, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        try:
            _Packer(file, buffer_callback=buffers.append).dump(state)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"A component cannot be sent to the workers: {error}.") from error
        return cls(file.getvalue(), [np.frombuffer(each.raw(), np.uint8) for each in buffers])

    def open(self) -> Any:
        if self.version != metadata.version(DISTRIBUTION):
            raise ImportError(f"{DISTRIBUTION} {self.version}")
        # Copied, as what comes off the wire is not aligned.
        return pickle.loads(self.pickled, buffers=map(np.array, self.buffers))


class _Packer(cloudpickle.Pickler):
    """Leaves behind what belongs to this machine: its bars and its folders."""

    def reducer_override(self, value: Any) -> Any:
        for own in (Progress, Checkpoints):
            if isinstance(value, own):
                return own, ()
        if isinstance(value, Context) and value.workspace:
            return dataclasses.replace(value, workspace=None).__reduce__()
        return super().reducer_override(value)


@dataclass(frozen=True)
class NotHeld:
    """The answer of a worker that has joined, or been restarted, since the state was sent."""

    worker: str


_held: OrderedDict[str, Any] = OrderedDict()
_turn = threading.Lock()


def hold(key: str, sent_as: str, dask_worker: Worker) -> None:
    """Take a state out of Dask's hands, which would drop all copies but one."""
    if sent_as in dask_worker.data:
        _held.setdefault(key, dask_worker.data[sent_as])
    while len(_held) > _MOST_HELD:
        _held.popitem(last=False)


def release(key: str) -> None:
    _held.pop(key, None)


def perform(key: str, device: str, pickled: bytes) -> Any:
    """One task at a time, on all of the worker's threads, as in a single process."""
    worker = get_worker()
    with _turn, limit_threads(worker.state.nthreads), prefer_device(device):
        if (state := _held.get(key)) is None:
            return NotHeld(worker.address)
        try:
            if isinstance(state, PackedState):
                _held[key] = state = state.open()
            work, task = pickle.loads(pickled)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The worker {worker.address} lacks code that the job needs ({error}). "
                "Install the same packages there."
            ) from None
        return work(state, task)
