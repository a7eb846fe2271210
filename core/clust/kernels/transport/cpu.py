"""The C++ solver; see csrc/cpu/sinkhorn.h."""

import numpy as np

from clust.kernels import _cpu
from clust.kernels.arrays import not_finite
from clust.threads import thread_count


def balance(
    scores: np.ndarray, *, mass: np.ndarray | None, epsilon: float, n_iters: int, tolerance: float
) -> tuple[np.ndarray]:
    if mass is None:
        mass = np.ones(scores.shape[1])
    try:
        codes = _cpu.sinkhorn(scores, mass, epsilon, n_iters, tolerance, thread_count())
    except _cpu.NotFinite:
        raise not_finite("scores") from None
    return (codes.astype(scores.dtype, copy=False),)
