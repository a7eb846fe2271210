"""Reaches the user's scheduler, or starts one on this machine."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
from distributed import Client, Nanny, Scheduler, Security, SpecCluster
from distributed.deploy.utils import nprocesses_nthreads

from clust.errors import InputError
from clust.threads import thread_count

_CONNECT_SECONDS = 5
_LOOPBACK = "127.0.0.1"
#: Dask's status pages ask for no key, even with the dashboard off.
_NO_PAGES = {f"distributed.{node}.http.routes": () for node in ("scheduler", "worker")}


@contextmanager
def connected(scheduler: Any, device: str) -> Iterator[Client]:
    """A client that the user gave stays open."""
    if isinstance(scheduler, Client):
        if scheduler.status != "running" or scheduler.asynchronous:
            raise InputError("The Dask client must be open, and not an asynchronous one.")
        yield scheduler
        return
    if not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError(
            f"A scheduler is an address such as tls://HOST:8786, local, or in Python a Dask "
            f"client, not {scheduler!r}."
        )
    with ExitStack() as stack:
        if scheduler == "local":
            stack.enter_context(dask.config.set(_NO_PAGES))
            stack.enter_context(_environment_kept())
            with _deaf():
                cluster = stack.enter_context(_local_cluster(device))
            client = Client(cluster, set_as_default=False)
        else:
            client = _reach(scheduler)
        stack.callback(client.close)
        yield client


@contextmanager
def _environment_kept() -> Iterator[None]:
    """Dask hands its workers their thread limits through this process's own environment."""
    names = [
        *dask.config.get("distributed.nanny.pre-spawn-environ"),
        "PYTHONHASHSEED",
        "__DASK_PARENT_PID",
    ]
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _deaf() -> Iterator[None]:
    """Workers that start meanwhile stay deaf to Ctrl-C, so it is this process that ends them."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield


def _reach(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({str(error) or type(error).__name__}). "
            "Check the address that 'dask scheduler' printed, or use --scheduler local."
        ) from error


def _local_cluster(device: str) -> SpecCluster:
    # Whoever reaches a worker can run code on it, so other users here are kept out by a key.
    common = {
        "host": _LOOPBACK,
        "protocol": "tls",
        "security": (security := Security.temporary()),
        "dashboard": False,
        "dashboard_address": f"{_LOOPBACK}:0",
    }
    environments, threads = worker_layout(_gpus() if device == "cuda" else [], thread_count())
    own = {"nthreads": threads, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    try:
        return SpecCluster(
            workers={
                at: {"cls": Nanny, "options": common | own | {"env": environment}}
                for at, environment in enumerate(environments)
            },
            scheduler={"cls": Scheduler, "options": common | {"port": 0}},
            security=security,
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise InputError(
            f"The local workers did not start ({error}). They import the main script, so put its "
            'work under: if __name__ == "__main__":'
        ) from error


def worker_layout(gpus: list[str], cores: int) -> tuple[list[dict[str, str]], int]:
    """The environment of each worker, and the threads of one. Each GPU gets one worker."""
    if gpus:
        return [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus], max(1, cores // len(gpus))
    processes, threads = nprocesses_nthreads(cores)
    return [{} for _ in range(processes)], threads


def _gpus() -> list[str]:
    import torch

    count, named = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else list(map(str, range(count)))
