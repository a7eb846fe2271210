"""Mixed precision, where the hardware gains from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """Left to itself, cuDNN rounds float32 to TF32 and adds up gradients in no fixed order."""
    # Not `cudnn.flags`, which turns TF32 on, and raises once a user has set `fp32_precision`.
    cudnn: Any = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark, cudnn.conv.fp32_precision
    cudnn.deterministic, cudnn.benchmark, cudnn.conv.fp32_precision = True, False, "ieee"
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark, cudnn.conv.fp32_precision = before


def mixed_precision(device: str, precision: Literal["fast", "float32"]) -> torch.autocast:
    """Under `fast`, run layers in bfloat16 if the device has instructions for it."""
    if device == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Emulated, it is several times slower than float32.
        is_native = torch.cpu._is_avx512_bf16_supported() and _onednn_has_bfloat16()
    enabled = is_native and precision == "fast"
    return torch.autocast(device, torch.bfloat16 if enabled else None, enabled=enabled)


def _onednn_has_bfloat16() -> bool:
    """False where ONEDNN_MAX_CPU_ISA holds it to older instructions."""
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
