"""Mixed precision, where the hardware gains from it."""

from typing import Literal

import torch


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
