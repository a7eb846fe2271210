"""The C++ attention; see csrc/cpu/attention.h."""

from collections.abc import Callable
from functools import partial

import numpy as np

from clust.kernels import _cpu
from clust.kernels.arrays import not_finite
from clust.kernels.attention import SLOPE
from clust.threads import thread_count


def _call(kernel: Callable[..., tuple], *arrays: np.ndarray | None) -> tuple[np.ndarray, ...]:
    try:
        return kernel(*arrays, SLOPE, thread_count())
    except _cpu.NotFinite:
        raise not_finite("the attention's input") from None


forward = partial(_call, _cpu.attention_forward)
backward = partial(_call, _cpu.attention_backward)
