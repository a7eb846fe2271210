"""Mixed precision, where the hardware gains from it."""

from typing import Literal

import torch


def mixed_precision(device: str, precision: Literal["fast", "float32"]) -> torch.autocast:
    """Under `fast`, run layers in bfloat16 if the device has instructions for it."""
    if device == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Emulated, it is several times slower than float32.
        is_native = torch.cpu._is_avx512_bf16_supported()
    enabled = is_native and precision == "fast"
    return torch.autocast(device, torch.bfloat16 if enabled else None, enabled=enabled)
