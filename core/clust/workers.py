"""Where a job's tasks run: in this process, unless the user names a Dask scheduler."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

#: run(work, tasks) yields ``work(state, task)`` for each task, in order. Tasks are drawn lazily.
Run = Callable[[Callable[[Any, Any], Any], Iterable[Any]], Iterator[Any]]


class Workers:
    """This process as the only worker. `clust.runtime.dask` has the subclass for Dask."""

    #: How many tasks can run side by side. No result may depend on it.
    count = 1
    is_remote = False

    @contextmanager
    def sharing(self, state: Any) -> Iterator[Run]:
        """Give each worker `state` once. It may keep caches there from one task to the next."""
        yield lambda work, tasks: (work(state, task) for task in tasks)


_current: ContextVar[Workers | None] = ContextVar("workers", default=None)


def current_workers() -> Workers:
    return _current.get() or Workers()


@contextmanager
def use_workers(workers: Workers) -> Iterator[None]:
    token = _current.set(workers)
    try:
        yield
    finally:
        _current.reset(token)
