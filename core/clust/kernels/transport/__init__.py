"""Balanced soft assignments by the Sinkhorn-Knopp algorithm."""

import math
from numbers import Integral

import numpy as np

from clust.errors import InputError
from clust.kernels.arrays import Array, floats, moved, require_shape
from clust.kernels.dispatch import Backend, Kernel

KERNEL = Kernel("sinkhorn", __name__, cpu="c++")


def _mass(column_mass: Array | None, columns: int) -> np.ndarray | None:
    if column_mass is None:
        return None
    mass = moved(floats("column_mass", column_mass, 1, keep_double=True), None).astype(np.float64)
    require_shape("column_mass", mass, (columns,), "scores")
    if not (mass.min() >= 0 and 0 < mass.sum() < np.inf):
        raise InputError("column_mass must be finite and not negative, and not all zero.")
    return mass / mass.mean()


def sinkhorn(
    scores: Array,
    *,
    epsilon: float = 0.05,
    n_iters: int = 3,
    column_mass: Array | None = None,
    backend: Backend = "auto",
) -> Array:
    """Turn scores into soft codes that spread the rows over the columns.

    Starting from ``exp(scores / epsilon)``, each iteration scales the columns to their mass and
    then the rows to 1. In the limit the codes Q maximise ``sum(Q * scores) + epsilon * H(Q)``
    (Cuturi, Sinkhorn Distances, NeurIPS 2013). The result is that of the log domain, however large
    the scores or small `epsilon`. No gradient flows through it.

    Parameters
    ----------
    scores : array or tensor of shape (B, M)
    epsilon : float
        Smaller gives harder codes, and needs more iterations to balance.
    n_iters : int
    column_mass : array or tensor of shape (M,), optional
        The columns' shares, on any scale; equal by default. It is read on the host, so a CUDA
        tensor here makes the call wait.
    backend : {"auto", "reference", "cpu", "cuda", "cupy"}

    Returns
    -------
    codes : shape (B, M)
        Rows sum to 1. Float64 for float64 scores, else float32; only the reference is more
        precise than float32.

    Examples
    --------
    >>> sinkhorn([[1.0, 0.0], [1.0, 0.0]]).round(3).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """
    scores = floats("scores", scores, 2, keep_double=True)
    if not len(scores):
        raise InputError("scores has no rows.")
    if not 1e-30 <= epsilon < math.inf:
        raise InputError(f"epsilon must be positive and finite, not {epsilon!r}.")
    if not isinstance(n_iters, Integral) or n_iters < 1:
        raise InputError(f"n_iters must be a whole number of at least 1, not {n_iters!r}.")
    mass = _mass(column_mass, scores.shape[1])
    return KERNEL.run(
        "balance", backend, scores, mass=mass, epsilon=float(epsilon), n_iters=int(n_iters)
    )[0]
