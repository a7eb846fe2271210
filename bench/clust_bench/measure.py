"""What a suite is given, what it yields, and how work is checked and timed."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from clust.threads import limit_threads, thread_count

T = TypeVar("T")

Quality = Mapping[str, float | int | str]


@dataclass(frozen=True)
class Settings:
    quick: bool = False
    #: The folder given with ``--data``.
    data: Path | None = None
    threads: int = 1
    #: The folder of the results, once a suite runs.
    out: Path = Path()


@dataclass(frozen=True)
class Measurement:
    """One contender on one case. Ratios are taken among the measurements of a case."""

    case: str
    name: str
    seconds: float | None = None
    peer: bool = False
    #: The least time that the hardware allows, for the share of that limit.
    floor_seconds: float | None = None
    peak_bytes: int | None = None
    #: Free columns, such as K and ARI.
    quality: Quality = field(default_factory=dict)
    #: Why it could not run here.
    missing: str | None = None
    #: Why its result was refused. That fails the whole run, unless it is a peer.
    wrong: str | None = None


class WrongResultError(Exception):
    """Raised by a check."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise WrongResultError(message)


def missing_modules(needs: Sequence[str]) -> str | None:
    """The text for `Measurement.missing`, if any of these top-level modules is not installed."""
    absent = [module for module in needs if find_spec(module) is None]
    return f"needs {', '.join(absent)}: pip install 'clust-framework[bench]'" if absent else None


def measure(
    case: str,
    name: str,
    work: Callable[[], T],
    check: Callable[[T], Quality | None],
    *,
    peer: bool = False,
    needs: Sequence[str] = (),
    floor_seconds: float | None = None,
    budget: float = 0.5,
) -> Measurement:
    """Run `work` once and check its result, then take the median time of further runs.

    `check` raises `WrongResultError` or `AssertionError`, or returns the quality columns. The
    runs go on for `budget` seconds, at least once; with 0, the checked run is the timed one.
    The peak is the memory that the checked run added to this process.
    """
    if absent := missing_modules(needs):
        return Measurement(case, name, peer=peer, missing=absent)
    forget_peak()
    before = peak_memory()
    result, first = timed(work)
    after = peak_memory()
    try:
        quality = check(result) or {}
    except (WrongResultError, AssertionError) as error:
        return Measurement(case, name, peer=peer, wrong=" ".join(str(error).split()) or "failed")
    del result
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while budget and (not times or time.perf_counter() < deadline):
        times.append(timed(work)[1])
    peak = after - before if after and before else None
    seconds = statistics.median(times or [first])
    return Measurement(case, name, seconds, peer, floor_seconds, peak, quality)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def peak_memory(process: int | str = "self") -> int | None:
    """A live process's peak resident bytes; None except on Linux."""
    with suppress(OSError):
        for line in Path(f"/proc/{process}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return None


def forget_peak() -> None:
    """Lower this process's peak to its present size."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """Call a module-level function in a new process, with the same threads."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_call, thread_count(), function, arguments).result()


def _call(threads: int, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    with same_threads(threads):
        return function(*arguments)


@contextmanager
def same_threads(count: int) -> Iterator[None]:
    """Hold clust, loaded libraries, libraries yet to load and child processes to `count`."""
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        # Numba refuses a change of its variable once it has started.
        if library != "NUMBA" or "numba" not in sys.modules:
            os.environ[f"{library}_NUM_THREADS"] = str(count)
    with limit_threads(count), threadpool_limits(count):
        yield
