"""The log domain, in float64."""

import numpy as np

from clust.kernels.arrays import require_finite
from clust.kernels.transport import column_error


def _log_sums(logs: np.ndarray, axis: int) -> np.ndarray:
    top = logs.max(axis, keepdims=True)
    return top + np.log(np.exp(logs - top).sum(axis, keepdims=True))


def balance(
    scores: np.ndarray, *, mass: np.ndarray | None, epsilon: float, n_iters: int, tolerance: float
) -> tuple[np.ndarray]:
    require_finite("scores", scores)
    used = slice(None) if mass is None else mass > 0
    log_mass = 0 if mass is None else np.log(mass[used])
    logs = scores[:, used].astype(np.float64) / epsilon
    codes = np.zeros_like(scores)
    for _ in range(n_iters):
        logs -= _log_sums(logs, 0)
        logs += log_mass
        logs -= _log_sums(logs, 1)
        if tolerance:
            codes[:, used] = np.exp(logs)
            if column_error(codes.sum(axis=0, dtype=float), mass, len(codes)) <= tolerance:
                break
    codes[:, used] = np.exp(logs)
    return (codes,)
