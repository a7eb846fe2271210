"""Whether there is a GPU, and whether torch computes correctly on it."""

import ctypes
import re
import sys
import warnings
from collections.abc import Callable
from functools import cache
from importlib import metadata
from typing import Literal

import numpy as np

from clust.errors import InputError

# Only torch's allocator has an error type for this. The CUDA runtime, CuPy and cuBLAS just say it.
_NO_MEMORY = re.compile("out of memory|_STATUS_ALLOC_FAILED")
_FROM_GPU = re.compile(r"CUDA|CUBLAS|CUDNN|cuDNN|HIP error|unable to find an engine")


def is_out_of_memory(error: BaseException) -> bool:
    return type(error).__name__ == "OutOfMemoryError" or bool(_NO_MEMORY.search(str(error)))


def is_gpu_failure(error: BaseException) -> bool:
    """Whether the GPU or one of its libraries raised it, so that the CPU may still succeed."""
    is_named = is_out_of_memory(error) or bool(_FROM_GPU.search(str(error)))
    return isinstance(error, RuntimeError) and is_named


def first_line(error: BaseException) -> str:
    """CUDA's errors go on for paragraphs."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def gpu_allocations() -> int:
    """A count that grows whenever this process works on the GPU."""
    torch = sys.modules.get("torch")
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0) if torch else 0


def _driver_sees_gpu() -> bool:
    count = ctypes.c_int()
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return not (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) and bool(count)


@cache
def gpu_absence() -> str | None:
    """Why there is no GPU to try, or None. It asks the driver, as torch takes seconds to load."""
    build = metadata.version("torch")
    if "rocm" not in build and not _driver_sees_gpu():
        return "no NVIDIA GPU was found"
    if build.endswith("+cpu"):
        return "this build of torch has no CUDA (see pytorch.org/get-started)"
    return None


@cache
def gpu_fault() -> str | None:
    """What goes wrong when torch runs a tiny network on the GPU, or None.

    `torch.cuda.is_available` only counts devices: it is true for a card that this torch has no
    code for, and for one that others have filled.
    """
    try:
        # Torch warns at length of what the caller is about to say in one line.
        with warnings.catch_warnings(action="ignore"):
            found = _tiny_network("cuda")
    except Exception as error:
        return f"torch fails on it ({first_line(error)})"
    expected = _tiny_network("cpu")
    # Loose enough for TF32.
    if not np.abs(found - expected).max() <= 0.02 * np.abs(expected).max():
        return "torch gives wrong results on it"
    return None


def _tiny_network(device: str) -> np.ndarray:
    """The gradient of a convolution and a product, which tries torch's code, cuDNN and cuBLAS."""
    import torch

    rng = np.random.default_rng(0)
    with torch.inference_mode(False), torch.enable_grad():
        images, filters = (
            torch.tensor(rng.random(shape, np.float32) - 0.5, device=device)
            for shape in ((2, 3, 8, 8), (8, 3, 3, 3))
        )
        rows = torch.conv2d(images, filters.requires_grad_()).flatten(1).tanh()
        (rows @ rows.T).sum().backward()
    assert filters.grad is not None
    return filters.grad.numpy(force=True)


def resolve_device(
    requested: str, warn: Callable[[str], None] | None = None
) -> Literal["cpu", "cuda"]:
    """The device for ``auto``, ``cpu`` or ``cuda``. `warn` hears of a GPU that fails its check."""
    if requested == "cpu":
        return "cpu"
    if not (why := gpu_absence() or gpu_fault()):
        return "cuda"
    if requested == "cuda":
        raise InputError(f"The GPU was asked for, but {why}. Use --device cpu.")
    if warn and not gpu_absence():
        warn(f"The GPU is not used, as {why}. The CPU does its work.")
    return "cpu"
