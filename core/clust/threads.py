"""The one place that decides how many threads run, and a pool whose results ignore that number."""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def thread_count() -> int:
    """The threads that work started here may use: the limit in force, else every core allowed."""
    if limit := _limit.get():
        return limit
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _cpu_quota())


def control_groups() -> Iterator[Path]:
    """The folders in which Linux states the limits of this container or batch job."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            for group in (Path(own), *Path(own).parents):
                yield _GROUPS / controllers / group.relative_to("/")


@cache
def _cpu_quota() -> int:
    """The cores' worth of time that they allow. More threads would only be throttled."""
    quotas = [sys.maxsize]
    for group in control_groups():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return min(quotas)


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Hold kernels and pools to `count` threads. None keeps the present limit."""
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


class _SerialLibraries:
    """Holds BLAS to one thread until the last of any overlapping holders leaves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limits = _controller(len(sys.modules)).limit(limits=1, user_api="blas")
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limits.restore_original_limits()


@cache
def _controller(_modules_loaded: int):  # type: ignore[no-untyped-def]
    # Finding the libraries takes milliseconds, so look again only after an import.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


#: BLAS orders its sums by its thread count. Inside this context it runs on one thread, and
#: `map_blocks` supplies the parallelism in blocks of a fixed size.
serial_blas = _SerialLibraries()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Run torch on `count` threads. With 1, its results do not depend on the machine's cores."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@cache
def _pool(workers: int, _process: int) -> ThreadPoolExecutor:
    # Keyed by process, as a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(workers, thread_name_prefix="clust")


def map_ordered(work: Callable[[T], R], tasks: Iterable[T], *, ahead: int = 0) -> Iterator[R]:
    """Yield `work(task)` in order, running at most `ahead` tasks beyond one per thread.

    Inside `work` the thread limit is 1, so nested calls run in place.
    """
    workers = thread_count()
    # Once the main thread has ended, as in an exit handler, pools take no more work.
    if workers == 1 or not threading.main_thread().is_alive():
        yield from map(work, tasks)
        return

    def alone(task: T) -> R:
        with limit_threads(1):
            return work(task)

    pending: deque[Future[R]] = deque()
    try:
        for task in tasks:
            pending.append(_pool(workers, os.getpid()).submit(copy_context().run, alone, task))
            if len(pending) > workers + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def map_blocks(work: Callable[[int, int], R], length: int, block: int) -> list[R]:
    """`work(start, stop)` for each block of `range(length)`, in parallel; results in order."""
    if length <= block:
        return [work(0, length)]
    starts = range(0, length, block)
    return list(map_ordered(lambda at: work(at, min(at + block, length)), starts, ahead=length))
