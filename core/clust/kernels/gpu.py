"""Launches the device code of the `cuda` folder, through the extension or through CuPy.

Torch owns the memory and the stream. A kernel that meets a bad value sets a flag in pinned host
memory and carries on safely, so no call has to wait; a later call, or `wait`, raises the error.
"""

import re
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from clust.errors import InputError
from clust.kernels.arrays import Array, moved
from clust.kernels.device import is_out_of_memory
from clust.kernels.placement import GpuDeclinedError, preference

SOURCES = Path(__file__).with_name("cuda")
WARP = 32
_BLOCK = 256
# In the order of the places in common.cuh.
_FAULTS = (
    "a NaN, an infinity or a number too large to use",
    "negative labels",
    *(
        f"{name} that do not lie between 0 and {{}}"
        for name in ("labels", "neighbors", "starts", "targets")
    ),
)
_MOST_SCRATCH_BYTES = 1 << 31

#: send(kernel name, blocks, threads per block, the 8 bytes of each argument)
Send = Callable[[str, int, int, Sequence[int]], None]

_launchers: dict[tuple[str, torch.device], "Launcher"] = {}


def _bits(argument: Tensor | float | None) -> int:
    if type(argument) is int:  # The commonest, and quicker to rule out than a tensor.
        return argument
    if isinstance(argument, Tensor):
        if not argument.is_contiguous():
            raise RuntimeError("A GPU kernel was handed a tensor that is not contiguous.")
        return argument.data_ptr()
    if isinstance(argument, float):
        return struct.unpack("q", struct.pack("d", argument))[0]
    return int(argument or 0)


class Launcher:
    """Queues kernels on torch's current stream of one device."""

    def __init__(self, send: Send, device: torch.device, scratch_bytes: int) -> None:
        self._send = send
        self.device = device
        #: The size of the pieces in which a large intermediate is made.
        self.scratch_bytes = scratch_bytes
        pinned = device.type == "cuda"
        self.faults = torch.zeros(len(_FAULTS), dtype=torch.int32, device="cpu", pin_memory=pinned)
        self._flags = self.faults.numpy()

    def __call__(self, name: str, threads: int, *arguments: Tensor | float | None) -> None:
        """Run at least `threads` threads. None is a null pointer, and a float a double."""
        if threads:
            self.prepare(name, threads, *arguments)()

    def prepare(
        self, name: str, threads: int, *arguments: Tensor | float | None, block: int = _BLOCK
    ) -> Callable[[], None]:
        """A launch that can be repeated, for as long as the caller keeps its tensors."""
        return partial(self._send, name, -(-threads // block), block, [*map(_bits, arguments)])

    def empty(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def raise_faults(self) -> None:
        if not any(self._flags.data):
            return
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)  # Or work under way would set the flags again.
        flags = zip(_FAULTS, self._flags.tolist(), strict=True)
        found = " and ".join(text.format(stop - 1) for text, stop in flags if stop)
        self._flags[:] = 0
        raise InputError(f"This or an earlier kernel call on the GPU was given {found}.")


def whole_source() -> str:
    """The device code as one text. CuPy's cache would not notice a change in an included file."""
    names = re.findall(r'#include "(.+)"', (SOURCES / "kernels.cuh").read_text())
    lines = [line for name in names for line in (SOURCES / name).read_text().splitlines()]
    return "\n".join(line for line in lines if not line.startswith(("#include", "#pragma once")))


def _stream_address(index: int) -> int:
    # What Triton and torch.compile call: `torch.cuda.current_stream` takes longer than a launch.
    return torch._C._cuda_getCurrentRawStream(index)


def _extension_sender(index: int) -> Send:
    from clust.kernels import _cuda

    def send(name: str, blocks: int, threads: int, arguments: Sequence[int]) -> None:
        _cuda.launch(name, index, _stream_address(index), blocks, threads, arguments)

    return send


def _cupy_sender(index: int) -> Send:
    import cupy

    module = cupy.RawModule(code=whole_source(), options=("--std=c++17",))
    function, streams = cache(module.get_function), {}

    def send(name: str, blocks: int, threads: int, arguments: Sequence[int]) -> None:
        if (address := _stream_address(index)) not in streams:
            streams[address] = cupy.cuda.Stream.from_external(torch.cuda.current_stream(index))
        with cupy.cuda.Device(index), streams[address]:
            function(name)((blocks,), (threads,), tuple(map(cupy.int64, arguments)))

    return send


def _launcher(backend: str, home: torch.device | None) -> Launcher:
    if home is None or home.type != "cuda" or home.index is None:
        home = torch.device("cuda", torch.cuda.current_device())
    if (backend, home) not in _launchers:
        send = (_extension_sender if backend == "cuda" else _cupy_sender)(home.index)
        memory = torch.cuda.get_device_properties(home).total_memory
        _launchers[backend, home] = Launcher(send, home, min(memory // 8, _MOST_SCRATCH_BYTES))
    return _launchers[backend, home]


def run(
    backend: str,
    work: Callable[..., tuple[Tensor, ...]],
    home: torch.device | None,
    arrays: Sequence[Array],
    options: dict[str, Any],
) -> tuple[Array, ...]:
    preferred = preference.get() if home is None else None
    put = preferred.moved if preferred else moved
    try:
        launch = _launcher(backend, torch.device(preferred.device) if preferred else home)
        # The extension makes its device the current one, and this puts the caller's back.
        with torch.cuda.device(-1 if launch.device.index is None else launch.device.index):
            results = work(launch, *[put(array, launch.device) for array in arrays], **options)
        returned = tuple(moved(result, home) for result in results)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        if preferred:
            preferred.drop_copies()
        raise GpuDeclinedError(
            "it has too little free memory. Free some, pass fewer rows or use the CPU"
        ) from None
    launch.raise_faults()
    return returned


def wait() -> None:
    """Wait for the kernels under way on any GPU, and raise if one met a bad value."""
    for launch in _launchers.values():
        torch.cuda.synchronize(launch.device)
        launch.raise_faults()
