"""Hands tasks to Dask, which runs again whatever a lost worker had."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker

from clust.io.cluster.parcels import NotHeld, Parcel, hold, perform, release
from clust.workers import Run, Workers

_TASKS_PER_WORKER = 3
#: How long a job waits once every worker has gone.
_DESERTED_SECONDS = 60
_RESUMES = "The same command resumes."


class DaskWorkers(Workers):
    is_cluster = True

    def __init__(self, client: Client, count: int, device: str) -> None:
        self._client, self.count, self._device = client, count, device

    @contextmanager
    def sharing(self, state: Any) -> Iterator[Run]:
        stage = _Stage(self._client, Parcel.of(state), self._device)
        try:
            stage.deliver(None)
            yield partial(stage.run, window=_TASKS_PER_WORKER * self.count)
        finally:
            with suppress(OSError, AttributeError, RuntimeError):  # The scheduler may be gone.
                self._client.run(release, stage.key, on_error="ignore")


class _Stage:
    """Tasks that share one parcel."""

    def __init__(self, client: Client, parcel: Parcel, device: str) -> None:
        self._client, self._parcel, self._device = client, parcel, device
        self.key = f"clust-{uuid.uuid4().hex}"
        self._delivered_at: dict[str, float] = {}

    def deliver(self, worker: str | None) -> None:
        """To one worker, or to all. Whoever misses it says so at its next task."""
        workers, name = [worker] if worker else None, f"clust-{uuid.uuid4().hex}"
        with suppress(OSError, TimeoutError, KeyError, ValueError):
            sent = self._client.scatter({name: self._parcel}, workers, broadcast=True, timeout=2)
            self._client.run(hold, self.key, name, workers=workers, on_error="ignore")
            del sent
        if worker:
            self._delivered_at[worker] = time.monotonic()

    def run(self, work: Callable[..., Any], tasks: Iterable[Any], window: int) -> Iterator[Any]:
        pending: deque[tuple[bytes, float, Future]] = deque()
        for task in tasks:
            pending.append(self._submit(cloudpickle.dumps((work, task)), work))
            if len(pending) >= window:
                yield self._result(*pending.popleft(), work)
        while pending:
            yield self._result(*pending.popleft(), work)

    def _submit(self, pickled: bytes, work: Callable[..., Any]) -> tuple[bytes, float, Future]:
        name = f"{getattr(work, 'func', work).__name__.strip('_')}-{uuid.uuid4().hex}"
        future = self._client.submit(perform, self.key, self._device, pickled, key=name)
        return pickled, time.monotonic(), future

    def _result(self, pickled: bytes, asked_at: float, future: Future, work: Any) -> Any:
        for _ in range(10 * _TASKS_PER_WORKER):
            if not isinstance(result := self._wait(future), NotHeld):
                return result
            if self._delivered_at.get(result.worker, 0) < asked_at:
                self.deliver(result.worker)
            _, asked_at, future = self._submit(pickled, work)
        raise ConnectionError(f"The job's data does not reach {result.worker}. {_RESUMES}")

    def _wait(self, future: Future) -> Any:
        attended = time.monotonic()
        while time.monotonic() - attended < _DESERTED_SECONDS:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                if future.status == "error":
                    raise
                if self._client.status != "running" or self._client.nthreads():
                    attended = time.monotonic()
            except KilledWorker as error:
                raise ChildProcessError(
                    "One task ended several workers in a row, most likely for lack of memory. "
                    f"Give each worker more. {_RESUMES}"
                ) from error
            except CancelledError as error:
                raise ConnectionError(f"The scheduler has gone. {_RESUMES}") from error
        raise ConnectionError(f"Every worker has gone. {_RESUMES}")
