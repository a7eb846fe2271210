"""Hands tasks to Dask, which runs again whatever a lost worker had."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from clust.runtime.dask.shared_state import NotHeld, PackedState, hold, perform, release
from clust.workers import Run, Workers

_TASKS_PER_WORKER, _MOST_DELIVERIES, _POLL_SECONDS = 3, 30, 2
#: How long a job waits once every worker has gone.
_DESERTED_SECONDS = 60
_RESUMES = "The same command resumes."


class DaskWorkers(Workers):
    is_remote = True

    def __init__(self, client: Client, count: int, device: str) -> None:
        self._client, self.count, self._device = client, count, device

    @contextmanager
    def sharing(self, state: Any) -> Iterator[Run]:
        stage = _Stage(self._client, PackedState.of(state), self._device)
        try:
            stage.deliver(None)
            yield stage.run
        finally:
            stage.release()


class _Task(NamedTuple):
    name: str
    pickled: bytes
    asked_at: float
    future: Future


class _Stage:
    """Tasks that share one state."""

    def __init__(self, client: Client, state: PackedState, device: str) -> None:
        self._client, self._state, self._device = client, state, device
        self.key = f"clust-{uuid.uuid4().hex}"
        self._delivered_at: dict[str, float] = {}
        self._count, self._counted_at = 0, -float("inf")

    def deliver(self, worker: str | None) -> None:
        """To one worker, or to all. Whoever misses it says so at its next task."""
        workers, name = [worker] if worker else None, f"clust-{uuid.uuid4().hex}"
        with self._if_possible():
            sent = self._client.scatter({name: self._state}, workers, broadcast=True, timeout=2)
            self._client.run(hold, self.key, name, workers=workers, on_error="ignore")
            del sent
        if worker:
            self._delivered_at[worker] = time.monotonic()

    def release(self) -> None:
        with self._if_possible():
            self._client.run(release, self.key, on_error="ignore")

    @staticmethod
    def _if_possible() -> AbstractContextManager[None]:
        # A lost worker or scheduler surfaces here as any of many errors, and in `run` as one.
        return suppress(Exception)

    def run(self, work: Callable[..., Any], tasks: Iterable[Any]) -> Iterator[Any]:
        pending: deque[_Task] = deque()
        name = getattr(work, "func", work).__name__.strip("_")
        try:
            for task in tasks:
                pending.append(self._submit(name, cloudpickle.dumps((work, task))))
                while len(pending) >= _TASKS_PER_WORKER * max(self._running(), 1):
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        except KilledWorker as error:
            raise ChildProcessError(
                "One task ended several workers in a row, most likely for lack of memory. "
                f"Give each worker more. {_RESUMES}"
            ) from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise ConnectionError(f"The scheduler has gone. {_RESUMES}") from error

    def _submit(self, name: str, pickled: bytes) -> _Task:
        key = f"{name}-{uuid.uuid4().hex}"
        future = self._client.submit(perform, self.key, self._device, pickled, key=key)
        return _Task(name, pickled, time.monotonic(), future)

    def _result(self, task: _Task) -> Any:
        for _ in range(_MOST_DELIVERIES):
            if not isinstance(result := self._wait(task.future), NotHeld):
                return result
            if self._delivered_at.get(result.worker, 0) < task.asked_at:
                self.deliver(result.worker)
            task = self._submit(task.name, task.pickled)
        raise ConnectionError(f"The job's data does not reach {result.worker}. {_RESUMES}")

    def _wait(self, future: Future) -> Any:
        attended = time.monotonic()
        while time.monotonic() - attended < _DESERTED_SECONDS:
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                if self._running():
                    attended = time.monotonic()
        raise ConnectionError(
            f"Every worker has gone, or has paused at its memory limit. {_RESUMES}"
        )

    def _running(self) -> int:
        """The workers that take tasks, as of a moment ago."""
        if time.monotonic() - self._counted_at >= _POLL_SECONDS:
            if self._client.status != "running":
                raise ClosedClientError
            try:
                self._count = len(
                    self._client.sync(
                        self._client.scheduler.ncores_running, callback_timeout=_DESERTED_SECONDS
                    )
                )
            except OSError as error:
                raise ClosedClientError from error
            self._counted_at = time.monotonic()
        return self._count
