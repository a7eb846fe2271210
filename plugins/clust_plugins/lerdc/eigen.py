"""The lowest eigenvectors of a large positive semi-definite matrix.

Factoring the neighbour graph of high-dimensional data fills it in almost completely, and Lanczos
misses repeated eigenvalues, which a graph in pieces has. So this is subspace iteration with a
Chebyshev filter (Zhou and Saad, 2007), which needs only sparse products. Points along a curve or
a surface are the opposite case, with tiny eigenvalues and sparse factors, and get shift-invert.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from clust.linalg import cross_product, map_rows, row_lengths
from clust.threads import map_blocks, serial_blas

_DENSE_ROWS = 500
#: The residual that counts as settled, as a share of the spread of the block's eigenvalues.
_TOLERANCE = 2e-3
#: The log of what one filter may amplify by; more would drown directions in float32.
_GROWTH = 6.0
#: A filter that needs more products than this is slower than sparse factors.
_SLOW_DEGREE = 60
_MOST_DEGREE, _MOST_ROUNDS, _COLUMNS = 300, 30, 16


@dataclass(frozen=True, eq=False)
class Operator:
    """``matrix - factor @ factor.T``, kept apart as the second term is dense."""

    matrix: sparse.csr_array
    factor: np.ndarray | None = None

    def __matmul__(self, block: np.ndarray) -> np.ndarray:
        product = self.matrix @ block
        if self.factor is not None:
            product -= self.factor @ (self.factor.T @ block)
        return product


def lowest_eigenvectors(
    operator: Operator, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """At least `count` orthonormal columns, lowest first, and whether those have settled."""
    size, width = operator.matrix.shape[0], block_width(count)
    with serial_blas:
        if size <= max(_DENSE_ROWS, 6 * width):
            return np.linalg.eigh(operator @ np.eye(size))[1][:, :width], True
        top = _upper_bound(operator.matrix)
        block, values, _ = _rayleigh_ritz(operator, rng.standard_normal((size, width)))
        solve, may_factor, wanted = None, operator.factor is None, settled_count(width)
        for _ in range(_MOST_ROUNDS):
            edge = min(max(values[-1], 1e-9 * top), 0.9 * top)
            degree = math.ceil(_GROWTH / math.acosh((top + edge) / (top - edge)))
            if degree > _SLOW_DEGREE and may_factor:
                solve, may_factor = _shift_invert(operator.matrix), False
            if solve:
                block = np.linalg.qr(solve(block))[0]
            else:
                block = _filtered(operator, block, edge, top, min(degree, _MOST_DEGREE))
            block, values, residuals = _rayleigh_ritz(operator, block)
            if residuals[:wanted].max() <= max(_TOLERANCE * np.ptp(values), 1e-7 * top):
                return block, True
    return block, False


def block_width(count: int) -> int:
    """Widths come in steps, so that near counts share one solve and still repeat exactly."""
    width = _COLUMNS
    while settled_count(width) < count:
        width += _COLUMNS * (1 + width // 64)
    return width


def settled_count(width: int) -> int:
    """The spare columns keep the wanted ones clear of the filter's edge."""
    return width * 3 // 4


def _upper_bound(matrix: sparse.csr_array) -> float:
    """Gershgorin's bound, tightened by a few steps of rescaling (Collatz and Wielandt)."""
    sizes, weights = abs(matrix), np.ones(matrix.shape[0])
    for _ in range(6):
        weights = sizes @ weights
        weights = weights / weights.max() + 1e-9
    return 1.001 * float((sizes @ weights / weights).max())


def _rayleigh_ritz(operator: Operator, block: np.ndarray) -> tuple[np.ndarray, ...]:
    """The best eigenvectors within the span of `block`, their values and their residuals."""
    block = block.astype(np.float64)
    image = operator @ block
    gram = cross_product(block, block)
    gram += 1e-13 * np.diag(gram.diagonal())
    values, turn = linalg.eigh(cross_product(block, image), gram)
    block, image = (map_rows(lambda rows: rows @ turn, each) for each in (block, image))
    return block, values, row_lengths((image - block * values).T)


def _filtered(
    operator: Operator, block: np.ndarray, low: float, high: float, degree: int
) -> np.ndarray:
    """`block` under the Chebyshev polynomial that is small from `low` to `high`."""
    scale, factor = 4 / (high - low), operator.factor
    shifted = operator.matrix - sparse.eye_array(len(block)) * (high + low) / 2
    doubled = Operator(
        sparse.csr_array(shifted * scale, dtype=np.float32),
        None if factor is None else (factor * math.sqrt(scale)).astype(np.float32),
    )

    def recur(start: int, stop: int) -> np.ndarray:
        before = np.ascontiguousarray(block[:, start:stop], np.float32)
        current = (doubled @ before) / 2
        for _ in range(degree - 1):
            before, current = current, np.subtract(doubled @ current, before, out=before)
        return current

    return np.hstack(map_blocks(recur, block.shape[1], _COLUMNS))


def _shift_invert(matrix: sparse.csr_array) -> Callable[[np.ndarray], np.ndarray] | None:
    """A solver for the matrix shifted just off zero, unless its factors would be too full."""
    size = matrix.shape[0]
    order = csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
    shift = sparse.eye_array(size) * 1e-9 * matrix.diagonal().mean()
    banded = sparse.csc_array(matrix[order][:, order] + shift)
    reach = np.arange(size) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])
    # A surface has a band of a few times the root of its size; a cloud's is far wider.
    if np.sqrt(np.mean(reach**2.0)) > 10 * math.sqrt(size):
        return None
    # The banded order matters too: from a shuffled one, SuperLU takes minutes for the same factors.
    symmetric = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0}
    factors, back = splu(banded, **symmetric, options={"SymmetricMode": True}), np.argsort(order)
    return lambda block: factors.solve(block[order])[back]
