"""Lower bounds on squared distances, from a float16 matrix product on the GPU's tensor cores.

cuda/bounds.cuh reads them. A bound is at most the squared distance over 2^61.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from clust.kernels.gpu import Launcher

# Rows up to 2^37 long leave float32 room for small distances. Over this, they fit float16.
_SHRINK = 2.0**-30
_LARGEST_HALF = 65504.0


def centered(points: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """`points` around the middle of the first `rows`, the longest 2^36 to 2^37 long.

    Also gives the two powers of two that they were multiplied by, whose product may not fit
    float32. Any bad value makes the first of them, and so every entry, NaN.
    """
    peak = points.abs().max()
    scale = torch.exp2(50 - peak.log2().floor().clamp(min=-76)).where(peak.isfinite(), torch.nan)
    points = points * scale
    sample = points[: rows : max(1, rows // 15)].sort(dim=0).values
    points.sub_(sample[len(sample) // 2])
    longest = torch.linalg.vector_norm(points, dim=1).max()
    zoom = torch.exp2(36 - longest.log2().floor().clamp(min=-34))
    return points.mul_(zoom), scale, zoom


@contextmanager
def _float32_sums() -> Iterator[None]:
    """Keep cuBLAS from rounding partial sums to float16, which the bounds do not allow for."""
    settings = torch.backends.cuda.matmul
    before = settings.allow_fp16_reduced_precision_reduction, settings.allow_fp16_accumulation
    settings.allow_fp16_reduced_precision_reduction = settings.allow_fp16_accumulation = False
    try:
        yield
    finally:
        settings.allow_fp16_reduced_precision_reduction, settings.allow_fp16_accumulation = before


def _factor(rows: Tensor, added: Tensor | float, height: int, *, is_left: bool) -> Tensor:
    """Rows with four more columns, so that left . right = (|a|^2 + |b|^2) / 2 - a . b, or less."""
    count, width = rows.shape
    factor = rows.new_zeros(height, width + 4 + -(width + 4) % 8, dtype=torch.float16)
    torch.mul(rows, -_SHRINK if is_left else _SHRINK, out=factor[:count, :width])
    # Twice what rounding the rows can cost, and a share for each term of the float32 sums.
    margin = 2**-9 + (width + 32) * 2**-20
    squares = torch.linalg.vector_norm(rows, dim=1).square_() + added
    squares *= (1 - margin) * _SHRINK**2 / 2
    own, other = (width, width + 2) if is_left else (width + 2, width)
    factor[:count, own] = squares
    factor[:count, own + 1] = squares - factor[:count, own]
    factor[count:, own].fill_(_LARGEST_HALF)
    factor[:, other : other + 2].fill_(1)
    return factor


def lower_bounds(
    launch: Launcher, asked: Tensor, known: Tensor, multiple: int, added: Tensor | float = 0.0
) -> Iterator[tuple[int, Tensor]]:
    """Yield `start` and the bounds for some rows of `asked` from there on, in one reused array.

    Both sets of rows are on the scale of `centered`. There is a column for each row of `known`,
    with `added` counted into its squared distances, and far ones up to a `multiple`.
    """
    stride = len(known) + -len(known) % multiple
    left = _factor(asked, 0.0, len(asked), is_left=True)
    right = _factor(known, added, stride, is_left=False)
    chunk = max(1, launch.scratch_bytes // (2 * stride))
    chunk = chunk // 256 * 256 or chunk  # Whole tiles of the product.
    bounds = launch.empty(min(chunk, len(asked)), stride, dtype=torch.float16)
    for start in range(0, len(asked), chunk):
        part = left[start : start + chunk]
        with _float32_sums():
            torch.mm(part, right.T, out=bounds[: len(part)])
        yield start, bounds[: len(part)]
