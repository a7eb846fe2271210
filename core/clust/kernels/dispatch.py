"""Chooses a back end for each call, and keeps note of the one that ran.

A back end must first give the reference's result on a tiny case. One that fails is set aside for
the rest of the process, and ``auto`` goes on to the next.
"""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, get_args

import numpy as np

from clust.errors import ClustWarning, InputError, unknown_name
from clust.kernels.arrays import Array, device_of, moved
from clust.kernels.device import first_line, gpu_absence, gpu_fault
from clust.kernels.placement import GpuDeclinedError, preference, repays_copies

Backend = Literal["auto", "reference", "cpu", "cuda", "cupy"]
GPU_BACKENDS = ("cuda", "cupy")
#: Runs a kernel on fixed input with the given back end.
Case = Callable[[Backend], tuple[Array, ...]]

_REINSTALL = "and reinstall clust-framework"
# What a back end imports, and how to get it.
_NEEDS = {
    "c++": ("clust.kernels._cpu", f"install GCC or Clang (on Windows, MinGW-w64) {_REINSTALL}"),
    "numba": ("numba", "pip install numba"),
    "cuda": ("clust.kernels._cuda", f"put nvcc on the PATH {_REINSTALL}"),
    "cupy": ("cupy", "pip install cupy-cuda13x, or the wheel for your CUDA version"),
}

_records: ContextVar[tuple[dict[str, str], ...]] = ContextVar("backend_records", default=())
_kernels: dict[str, "Kernel"] = {}
_module = cache(import_module)
_tell: ContextVar[Callable[[str], None] | None] = ContextVar("fault_listener", default=None)
#: By a GPU back end's name, or a kernel's for its CPU version: why it is set aside, or None.
_faults: dict[str, str | None] = {}
_is_checking, _one_check = ContextVar("is_checking", default=False), threading.Lock()


@cache
def _lacking(need: str) -> str | None:
    """Why `need` cannot be used here and what to do about it, or None if it can."""
    module, remedy = _NEEDS[need]
    if need in GPU_BACKENDS and (why := gpu_absence() or gpu_fault()):
        return why
    try:
        _module(module)
    except Exception as error:
        return f"{module} does not load ({first_line(error)}): {remedy}"
    return None


class Kernel:
    """An operation whose package has the modules `reference`, `cpu` and, with `gpu`, `gpu`.

    They hold functions of the same names. The first two take and return NumPy arrays; the third
    takes a `clust.kernels.gpu.Launcher` first, and CUDA tensors. `cost` takes a call's arguments
    and roughly tells the seconds that a modest GPU saves over two cores, and the bytes to copy
    there and back; without it, NumPy input stays on the CPU.
    """

    def __init__(
        self,
        name: str,
        package: str,
        *,
        cpu: Literal["c++", "numba"],
        gpu: bool = True,
        cost: Callable[..., tuple[float, int]] | None = None,
    ) -> None:
        self.name = name
        self.language = cpu
        self._package = package
        self._gpu = gpu
        self._cost = cost
        self._case: tuple[Case, float] | None = None
        _kernels[name] = self

    def checked_by(self, case: Case, tolerance: float = 1e-3) -> None:
        """Set the tiny case. `tolerance` is a share of each result's largest value."""
        self._case = case, tolerance

    def obstacle(self, backend: str) -> str | None:
        """Why `backend` cannot run this kernel, or None if it can."""
        if backend == "reference":
            return None
        return self.lack(backend) or self._fault(backend)

    def lack(self, backend: str) -> str | None:
        """What this machine or this install is without, for a tuned `backend`."""
        if backend == "cpu":
            return _lacking(self.language)
        if backend in GPU_BACKENDS:
            return _lacking(backend) if self._gpu else "this kernel has no GPU version"
        raise unknown_name("back end", backend, get_args(Backend))

    def _fault(self, backend: str) -> str | None:
        # What breaks one GPU kernel, such as a driver that is too old, usually breaks them all.
        key = backend if backend in GPU_BACKENDS else self.name
        if key not in _faults and not _is_checking.get():
            with _one_check:
                if key not in _faults:
                    tried = _kernels.values() if key == backend else [self]
                    found = (copy_context().run(kernel._try, backend) for kernel in tried)
                    _faults[key] = next(filter(None, found), None)
        return _faults.get(key)

    def _try(self, backend: Any) -> str | None:
        if not self._case or self.lack(backend):
            return None
        _is_checking.set(True)
        _records.set(())
        case, tolerance = self._case
        expected = case("reference")
        try:
            for found, right in zip(case(backend), expected, strict=True):
                if not np.abs(found - right).max() <= tolerance * np.abs(right).max():
                    return f"it gives wrong results for {self.name}"
        except Exception as error:
            return f"it fails at {self.name} ({first_line(error)})"
        return None

    def choose(self, backend: str, *, on_gpu: bool = False) -> str:
        """The back end that `backend` stands for. One that is named and cannot run raises."""
        if backend == "auto":
            for candidate in (*GPU_BACKENDS, "cpu") if on_gpu else ("cpu",):
                if not (obstacle := self.obstacle(candidate)):
                    return candidate
                if not self.lack(candidate):
                    _set_aside(candidate, obstacle)
            return "reference"
        if obstacle := self.obstacle(backend):
            raise InputError(f"The {backend!r} back end of {self.name} cannot run: {obstacle}.")
        return backend

    def choose_for(
        self, backend: str, arrays: Sequence[Array], options: dict[str, Any]
    ) -> tuple[str, Any]:
        """The back end of one call, and the torch device of its `arrays`, or None for NumPy."""
        home = device_of(*arrays)
        if home is None and self._cost and preference.get():
            on_gpu = repays_copies(*self._cost(*arrays, **options))
        else:
            on_gpu = home is not None and arrays[0].is_cuda
        return self.choose(backend, on_gpu=on_gpu), home

    def module(self, name: str) -> ModuleType:
        return _module(f"{self._package}.{name}")

    def run(self, function: str, backend: str, *arrays: Array, **options: Any) -> tuple[Array, ...]:
        """Call `function` of the chosen back end, and put its results where `arrays` are."""
        chosen, home = self.choose_for(backend, arrays, options)
        if chosen in GPU_BACKENDS:
            work = getattr(self.module("gpu"), function)
            try:
                results = _module("clust.kernels.gpu").run(chosen, work, home, arrays, options)
            except GpuDeclinedError as error:
                if backend != "auto" or home is not None:
                    raise InputError(f"{self.name} cannot run on the GPU: {error}.") from None
                chosen = self.choose("auto")
            except Exception as error:
                if backend != "auto" or isinstance(error, InputError):
                    raise
                _faults[chosen] = f"it fails at {self.name} ({first_line(error)})"
                return self.run(function, backend, *arrays, **options)
        if chosen not in GPU_BACKENDS:
            work = getattr(self.module(chosen), function)
            if home is None:
                results = work(*arrays, **options)
            elif arrays[0].is_cpu:  # `moved` would do, but a small call feels its checks.
                views = [None if array is None else array.numpy() for array in arrays]
                wrap = _module("torch").from_numpy
                results = tuple([wrap(np.asarray(result)) for result in work(*views, **options)])
            else:
                results = work(*[moved(array, None) for array in arrays], **options)
                results = tuple([moved(result, home) for result in results])
        for used in _records.get():
            used[self.name] = chosen
        return results


def _set_aside(backend: str, fault: str) -> None:
    message = (
        f"The kernels' {backend} back end is not used, as {fault}. The next one does its work."
    )
    if tell := _tell.get():
        tell(message)
    else:
        warnings.warn(message, ClustWarning, stacklevel=1)


@contextmanager
def report_faults(tell: Callable[[str], None]) -> Iterator[None]:
    """Call `tell`, in place of a warning, whenever ``auto`` passes over a faulty back end."""
    token = _tell.set(tell)
    try:
        yield
    finally:
        _tell.reset(token)


@contextmanager
def record_backends() -> Iterator[dict[str, str]]:
    """Collect kernel name -> the back end that last ran it, here and in `clust.threads` pools."""
    used: dict[str, str] = {}
    token = _records.set((*_records.get(), used))
    try:
        yield used
    finally:
        _records.reset(token)


@dataclass(frozen=True)
class KernelStatus:
    """What `backend="auto"` runs for one kernel, by where its input is."""

    name: str
    on_cpu: str
    on_gpu: str | None  # None without a GPU
    language: str  # of the tuned CPU version


@dataclass(frozen=True)
class BackendReport:
    """The state of the kernels on this machine."""

    kernels: list[KernelStatus]
    cpu_level: str | None  # None without the C++ extension
    missing: dict[str, str]  # "c++", "numba", "cuda" or "cupy" -> why, and how to get it
    faults: list[str]  # of the back ends that are installed and fail their check


def describe_backends() -> BackendReport:
    """Check every kernel on every back end, and tell what would run here. This loads Numba."""
    missing = {need: why for need in _NEEDS if (why := _lacking(need))}
    has_gpu, faults = not (gpu_absence() or gpu_fault()), list[str]()
    with report_faults(faults.append):
        statuses = [
            KernelStatus(
                name,
                kernel.choose("auto"),
                kernel.choose("auto", on_gpu=True) if has_gpu else None,
                kernel.language,
            )
            for name, kernel in sorted(_kernels.items())
        ]
        if has_gpu:
            # The second choice too, which `auto` does not reach while the first works.
            for name in GPU_BACKENDS:
                if name not in missing and (fault := _kernels["knn_graph"].obstacle(name)):
                    _set_aside(name, fault)
    level = None if "c++" in missing else _module("clust.kernels._cpu").level()
    return BackendReport(statuses, level, missing, list(dict.fromkeys(faults)))
