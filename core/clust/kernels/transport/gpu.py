"""Launches cuda/sinkhorn.cuh."""

import numpy as np
import torch
from torch import Tensor

from clust.kernels.gpu import WARP, Launcher

# Enough to fill a large GPU while it sums the columns.
_THREADS = 1 << 18


def balance(
    launch: Launcher, scores: Tensor, *, mass: np.ndarray | None, epsilon: float, n_iters: int
) -> tuple[Tensor]:
    rows, columns = scores.shape
    chunk_rows = max(8, rows * columns // _THREADS)
    n_chunks = -(-rows // chunk_rows)
    log_mass = None if mass is None else torch.from_numpy(mass).log().to(launch.device)
    chunks, row_shifts, column_shifts = (
        launch.empty(size, dtype=torch.float64) for size in (n_chunks * columns, rows, columns)
    )
    codes = launch.empty(rows, columns)
    problem = scores, scores.dtype == torch.float64, rows, columns, 1 / epsilon
    for step in range(n_iters):
        known, out = row_shifts if step else None, codes if step == n_iters - 1 else None
        launch("sinkhorn_chunks", len(chunks), *problem, known, chunk_rows, chunks, launch.faults)
        launch(
            "sinkhorn_columns", columns * WARP, chunks, n_chunks, columns, log_mass, column_shifts
        )
        launch("sinkhorn_rows", rows * WARP, *problem, column_shifts, row_shifts, out)
    return (codes.to(scores.dtype),)
