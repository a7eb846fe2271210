"""Runs a job's tasks on a Dask cluster. Only this package imports Dask, and only when asked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from clust.api.context import Context
from clust.errors import InputError
from clust.workers import use_workers


@contextmanager
def working_on(scheduler: Any, components: Sequence[str], context: Context) -> Iterator[None]:
    """Send tasks to `scheduler`: an address, "local" or a Dask client. None keeps them here."""
    if scheduler is None:
        yield
        return
    if not (find_spec("distributed") and find_spec("cryptography")):
        raise InputError("A scheduler needs Dask: pip install 'clust-framework[dask]'")
    from clust.runtime.dask.connection import connected
    from clust.runtime.dask.readiness import ready_workers
    from clust.runtime.dask.tasks import DaskWorkers

    with connected(scheduler, context.device) as client:
        count = ready_workers(client, components, context)
        with use_workers(DaskWorkers(client, count, context.device)):
            yield
