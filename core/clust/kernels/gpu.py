"""Launches the device code of the `cuda` folder, through the extension or through CuPy.

Torch owns the memory and the stream. A kernel that meets a bad value sets a flag in pinned host
memory and carries on safely, so no call has to wait; a later call, or `wait`, raises the error.
"""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from clust.errors import InputError
from clust.kernels.arrays import Array, moved

SOURCES = Path(__file__).with_name("cuda")
WARP = 32
_BLOCK = 256
# In the order of the places in common.cuh.
_FAULTS = ("a NaN, an infinity or a number too large to use", "labels that are out of range")

#: send(kernel name, blocks, threads per block, the 8 bytes of each argument)
Send = Callable[[str, int, int, Sequence[int]], None]

_launchers: dict[tuple[str, torch.device], "Launcher"] = {}


def _bits(argument: Tensor | float | None) -> int:
    if isinstance(argument, Tensor):
        if not argument.is_contiguous():
            raise RuntimeError("A GPU kernel was handed a tensor that is not contiguous.")
        return argument.data_ptr()
    if isinstance(argument, float):
        return struct.unpack("q", struct.pack("d", argument))[0]
    return int(argument or 0)


class Launcher:
    """Queues kernels on torch's current stream of one device."""

    def __init__(self, send: Send, device: torch.device) -> None:
        self._send = send
        self.device = device
        pinned = device.type == "cuda"
        self.faults = torch.zeros(len(_FAULTS), dtype=torch.int32, device="cpu", pin_memory=pinned)
        self._flags = self.faults.numpy()

    def __call__(self, name: str, threads: int, *arguments: Tensor | float | None) -> None:
        """Run at least `threads` threads. None is a null pointer, and a float a double."""
        if threads:
            self._send(name, -(-threads // _BLOCK), _BLOCK, [_bits(one) for one in arguments])

    def empty(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def raise_faults(self) -> None:
        if not self._flags.any():
            return
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)  # Or work under way would set the flags again.
        found = " and ".join(text for text, up in zip(_FAULTS, self._flags, strict=True) if up)
        self._flags[:] = 0
        raise InputError(f"This or an earlier kernel call on the GPU was given {found}.")


@cache
def _cupy_function(name: str, _device: int) -> Any:
    return _cupy_module().get_function(name)


@cache
def _cupy_module() -> Any:
    import cupy

    return cupy.RawModule(code=whole_source(), options=("--std=c++17",))


def whole_source() -> str:
    """The device code as one text. CuPy's cache would not notice a change in an included file."""
    paths = sorted(SOURCES.glob("*.cuh"), key=lambda path: (path.stem != "common", path.stem))
    lines = [line for path in paths for line in path.read_text().splitlines()]
    return "\n".join(line for line in lines if not line.startswith(("#include", "#pragma once")))


def _sender(backend: str, index: int) -> Send:
    def by_extension(name: str, blocks: int, threads: int, arguments: Sequence[int]) -> None:
        from clust.kernels import _cuda

        with torch.cuda.device(index):
            stream = torch.cuda.current_stream().cuda_stream
            _cuda.launch(name, index, stream, blocks, threads, arguments)

    def by_cupy(name: str, blocks: int, threads: int, arguments: Sequence[int]) -> None:
        import cupy

        stream = torch.cuda.current_stream(index)
        with cupy.cuda.Device(index), cupy.cuda.Stream.from_external(stream):
            _cupy_function(name, index)((blocks,), (threads,), tuple(map(cupy.int64, arguments)))

    return by_extension if backend == "cuda" else by_cupy


def _launcher(backend: str, home: torch.device | None) -> Launcher:
    if home is None or home.type != "cuda":
        home = torch.device("cuda", torch.cuda.current_device())
    if (backend, home) not in _launchers:
        _launchers[backend, home] = Launcher(_sender(backend, home.index), home)
    return _launchers[backend, home]


def run(
    backend: str,
    work: Callable[..., tuple[Tensor, ...]],
    home: torch.device | None,
    arrays: Sequence[Array],
    options: dict[str, Any],
) -> tuple[Array, ...]:
    launch = _launcher(backend, home)
    with torch.autocast(launch.device.type, enabled=False):
        results = work(launch, *[moved(array, launch.device) for array in arrays], **options)
    returned = tuple(moved(result, home) for result in results)
    launch.raise_faults()
    return returned


def wait() -> None:
    """Wait for the kernels under way on any GPU, and raise if one met a bad value."""
    for launch in _launchers.values():
        torch.cuda.synchronize(launch.device)
        launch.raise_faults()
