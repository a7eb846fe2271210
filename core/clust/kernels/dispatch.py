"""Chooses a back end for each call, and keeps note of the one that ran."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, get_args

import numpy as np

from clust.errors import InputError, unknown_name
from clust.kernels.arrays import Array, device_of, moved
from clust.kernels.placement import GpuDeclinedError, preference, repays_copies

Backend = Literal["auto", "reference", "cpu", "cuda", "cupy"]
GPU_BACKENDS = ("cuda", "cupy")

_REINSTALL = "and reinstall clust-framework"
# What a back end imports, and how to get it.
_NEEDS = {
    "c++": ("clust.kernels._cpu", f"install a C++17 compiler {_REINSTALL}"),
    "numba": ("numba", "pip install numba"),
    "cuda": ("clust.kernels._cuda", f"put nvcc on the PATH {_REINSTALL}"),
    "cupy": ("cupy", "pip install cupy-cuda13x, or the wheel for your CUDA version"),
}

_records: ContextVar[tuple[dict[str, str], ...]] = ContextVar("backend_records", default=())
_kernels: dict[str, "Kernel"] = {}
_module = cache(import_module)


@cache
def _lacking(need: str) -> str | None:
    """Why `need` cannot be used here and what to do about it, or None if it can."""
    module, remedy = _NEEDS[need]
    if need in GPU_BACKENDS and not _module("torch").cuda.is_available():
        return "torch finds no CUDA device"
    try:
        _module(module)
    except (ImportError, OSError, RuntimeError) as error:
        return f"{module} does not load ({error}): {remedy}"
    return None


class Kernel:
    """An operation whose package has the modules `reference`, `cpu` and, with `gpu`, `gpu`.

    They hold functions of the same names. The first two take and return NumPy arrays; the third
    takes a `clust.kernels.gpu.Launcher` first, and CUDA tensors. `cost` takes a call's arguments
    and roughly tells its seconds on two cores, and the bytes to copy to a GPU and back; without it,
    NumPy input stays on the CPU.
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
        _kernels[name] = self

    def obstacle(self, backend: str) -> str | None:
        """Why `backend` cannot run this kernel, or None if it can."""
        if backend == "reference":
            return None
        if backend == "cpu":
            return _lacking(self.language)
        if backend in GPU_BACKENDS:
            return _lacking(backend) if self._gpu else "this kernel has no GPU version"
        raise unknown_name("back end", backend, get_args(Backend))

    def choose(self, backend: str, *, on_gpu: bool = False) -> str:
        """The back end that `backend` stands for. One that is named and cannot run raises."""
        if backend == "auto":
            for candidate in (*GPU_BACKENDS, "cpu") if on_gpu else ("cpu",):
                if not self.obstacle(candidate):
                    return candidate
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


def describe_backends() -> BackendReport:
    """Find out what would run here. This loads torch and Numba."""
    missing = {need: why for need in _NEEDS if (why := _lacking(need))}
    has_gpu = _module("torch").cuda.is_available()
    return BackendReport(
        kernels=[
            KernelStatus(
                name,
                kernel.choose("auto"),
                kernel.choose("auto", on_gpu=True) if has_gpu else None,
                kernel.language,
            )
            for name, kernel in sorted(_kernels.items())
        ],
        cpu_level=None if "c++" in missing else _module("clust.kernels._cpu").level(),
        missing=missing,
    )
