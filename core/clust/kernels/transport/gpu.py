"""Launches cuda/sinkhorn.cuh."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from clust.kernels.gpu import WARP, Launcher

# Enough to fill a large GPU while it sums the columns.
_THREADS = 1 << 18
# A sweep's block of up to 256 threads holds a row, at 4 or 16 entries a thread.
_NARROW, _WIDE = 1024, 4096
# By entries a thread: what a large GPU holds at once. More would only write more sums.
_SWEEP_THREADS = {4: 1 << 17, 16: 3 << 14}
# A chunk's sums are taken in float32.
_LONGEST_CHUNK = 256
# Iterations between looks at the tolerance, each of which waits for the device.
_CHECK_EVERY = 8


def balance(
    launch: Launcher,
    scores: Tensor,
    *,
    mass: np.ndarray | None,
    epsilon: float,
    n_iters: int,
    tolerance: float,
) -> tuple[Tensor]:
    rows, columns = scores.shape
    is_double, sharpness = scores.dtype == torch.float64, 1 / epsilon
    entries = 4 if columns <= _NARROW else 16
    block = -(-columns // (entries * WARP)) * WARP
    can_sweep = columns <= _WIDE and not is_double
    if can_sweep:
        chunk_rows = min(max(-(-rows * block // _SWEEP_THREADS[entries]), 2), _LONGEST_CHUNK)
    else:
        chunk_rows = max(8, rows * columns // _THREADS)
    n_chunks = -(-rows // chunk_rows)

    log_mass = None
    if mass is not None:
        log_mass = torch.from_numpy(mass).log().to(launch.device, non_blocking=True)
    chunks = launch.empty(n_chunks * columns, dtype=torch.float64)
    column_shifts = launch.empty(columns, dtype=torch.float64)
    row_shifts = None if can_sweep else launch.empty(rows, dtype=torch.float64)
    codes = launch.empty(rows, columns)
    problem = scores, int(is_double), rows, columns, sharpness

    def sum_columns(shifts: Tensor | None) -> Callable[[], None]:
        rest = shifts, chunk_rows, chunks, launch.faults
        return launch.prepare("sinkhorn_chunks", n_chunks * columns, *problem, *rest)

    def scale_rows(out: Tensor | None) -> Callable[[], None]:
        if not can_sweep:
            rest = column_shifts, row_shifts, out
            return launch.prepare("sinkhorn_rows", rows * WARP, *problem, *rest)
        given = scores, rows, columns, sharpness, column_shifts, chunk_rows, chunks, out
        return launch.prepare(f"sinkhorn_sweep_{entries}", n_chunks * block, *given, block=block)

    sum_columns(None)()
    scale_columns = launch.prepare(
        "sinkhorn_columns", columns * WARP, chunks, n_chunks, columns, log_mass, column_shifts
    )
    scale_columns()
    steps = [scale_rows(None), *([] if can_sweep else [sum_columns(row_shifts)]), scale_columns]
    for done in range(1, n_iters):
        before = column_shifts.clone() if tolerance and done % _CHECK_EVERY == 0 else None
        for step in steps:
            step()
        if before is not None:
            # The shifts count a column's sum as 1, and are minus infinity where it has no mass.
            missed = (before - column_shifts).exp() * (columns / rows) - 1
            if missed.nan_to_num(0).abs().max() <= tolerance:
                break
    scale_rows(codes)()
    return (codes.double() if is_double else codes,)
