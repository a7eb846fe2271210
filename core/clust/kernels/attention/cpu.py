"""The C++ attention; see csrc/cpu/attention.h."""

import numpy as np

from clust.kernels import _cpu
from clust.kernels.arrays import not_finite
from clust.kernels.attention import SLOPE
from clust.threads import thread_count


def forward(
    values: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    neighbors: np.ndarray,
    bias: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    try:
        return _cpu.attention_forward(
            values, source, target, neighbors, bias, SLOPE, thread_count()
        )
    except _cpu.NotFinite:
        raise not_finite("the attention's input") from None


def backward(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    return _cpu.attention_backward(*arrays, SLOPE, thread_count())  # type: ignore[call-arg, arg-type]
