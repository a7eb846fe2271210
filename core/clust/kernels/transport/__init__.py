"""Balanced soft assignments by the Sinkhorn-Knopp algorithm."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from clust.errors import InputError
from clust.kernels.arrays import Array, floats, moved, require_shape
from clust.kernels.dispatch import Backend, Kernel

KERNEL = Kernel("sinkhorn", __name__, cpu="c++")


class Balanced(NamedTuple):
    """What `sinkhorn` gives when it has a tolerance."""

    codes: Array
    #: Whether `error` is within the tolerance.
    met: bool
    #: The most by which a column's sum misses its mass, as a share of that mass.
    error: float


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
    n_iters: int | None = None,
    tolerance: float | None = None,
    column_mass: Array | None = None,
    backend: Backend = "auto",
) -> Any:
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
    n_iters : int, optional
        3 by default. With a `tolerance` it is the most, 1,000 by default.
    tolerance : float, optional
        Stop once every column's sum is within this share of its mass. Float32 reaches about 1e-5.
        On a GPU the call then waits.
    column_mass : array or tensor of shape (M,), optional
        The columns' shares, on any scale; equal by default. It is read on the host, so a CUDA
        tensor here makes the call wait.
    backend : {"auto", "reference", "cpu", "cuda", "cupy"}

    Returns
    -------
    codes : shape (B, M)
        Rows sum to 1. Float64 for float64 scores, else float32; only the reference is more
        precise than float32. With a `tolerance`, the named tuple ``(codes, met, error)``.

    Examples
    --------
    >>> sinkhorn([[1.0, 0.0], [1.0, 0.0]]).round(3).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    >>> sinkhorn([[0.2, 0.0], [0.1, 0.0]], tolerance=1e-3).met
    True
    """
    scores = floats("scores", scores, 2, keep_double=True)
    if not len(scores):
        raise InputError("scores has no rows.")
    if not 1e-30 <= epsilon < math.inf:
        raise InputError(f"epsilon must be positive and finite, not {epsilon!r}.")
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise InputError(f"tolerance must be positive and finite, not {tolerance!r}.")
    if n_iters is None:
        n_iters = 1000 if tolerance else 3
    if not isinstance(n_iters, Integral) or n_iters < 1:
        raise InputError(f"n_iters must be a whole number of at least 1, not {n_iters!r}.")
    mass = _mass(column_mass, scores.shape[1])
    # A little tighter, so that rounding in the last pass cannot undo an early stop.
    limits = {"n_iters": int(n_iters), "tolerance": 0.9 * (tolerance or 0)}
    (codes,) = KERNEL.run("balance", backend, scores, mass=mass, epsilon=float(epsilon), **limits)
    if tolerance is None:
        return codes
    error = column_error(moved(codes.sum(0, dtype=float), None), mass, len(scores))
    return Balanced(codes, error <= tolerance, error)


def column_error(sums: np.ndarray, mass: np.ndarray | None, rows: int) -> float:
    wanted = (np.ones(len(sums)) if mass is None else mass) * rows / len(sums)
    return float(np.abs(sums[wanted > 0] / wanted[wanted > 0] - 1).max())
