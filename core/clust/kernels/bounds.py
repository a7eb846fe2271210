"""Lower bounds on squared distances, from a float16 matrix product on the GPU's tensor cores.

cuda/bounds.cuh reads them. Such a bound is at most the squared distance over 2^61. Where near rows
are too alike for float16, as in tight groups far apart or beside an outlier, a float64 product
gives fine bounds instead, which are at most the squared distance itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from clust.kernels.gpu import Launcher

# Rows up to 2^37 long leave float32 room for small distances. Over this, they fit float16.
_SHRINK = 2.0**-30
_LARGEST_HALF = 65504.0
# Measuring this many pairs is quick, whatever the bounds. A population has more only if its
# clusters were counted.
_FEW_PAIRS = 1 << 28
_SAMPLES, _MOST_WANTED = 32, 256
# Measuring a pair should cost some hundred times as much as its float16 bound.
_MOST_PASSING = 1 / 64


def _middle(rows: Tensor) -> Tensor:
    sample = rows[:: max(1, len(rows) // 15)].sort(dim=0).values
    return sample[len(sample) // 2]


def centered(points: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """`points` around the middle of the first `rows`, the longest 2^36 to 2^37 long.

    Also gives the two powers of two that they were multiplied by, whose product may not fit
    float32. Any bad value makes the first of them, and so every entry, NaN.
    """
    peak = points.abs().max()
    scale = torch.exp2(50 - peak.log2().floor().clamp(min=-76)).where(peak.isfinite(), torch.nan)
    points = points * scale
    points.sub_(_middle(points[:rows]))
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


def is_half_too_coarse(
    asked: Tensor, known: Tensor, wanted: int, added: Tensor | float = 0.0
) -> bool:
    """Whether `lower_bounds` leaves far more than the `wanted` nearest rows to be measured.

    Judged on a fixed sample of `asked`. Unless the pairs are few, this waits for the device.
    """
    if len(asked) * len(known) <= _FEW_PAIRS:
        return False
    # A prime step, which does not keep time with data that repeats.
    sample = asked[torch.arange(_SAMPLES, device=asked.device) * 2654435761 % len(asked)]
    left = _factor(sample, 0.0, _SAMPLES, is_left=True)
    with _float32_sums():
        bounds = left @ _factor(known, added, len(known), is_left=False).T
    near = bounds.topk(min(wanted, _MOST_WANTED, len(known)), largest=False).indices
    squares = known[near].sub_(sample[:, None]).square_().sum(2)
    if isinstance(added, Tensor):
        squares += added[near]
    limits = squares.amax(1, keepdim=True) * (_SHRINK**2 / 2) + 2**-14  # As in bounds.cuh.
    passing = int(torch.count_nonzero(bounds <= limits)) / _SAMPLES
    return passing > 4 * wanted + _MOST_PASSING * len(known)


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


def fine_bounds(
    launch: Launcher, asked: Tensor, known: Tensor, multiple: int, added: Tensor | float = 0.0
) -> Iterator[tuple[int, Tensor]]:
    """Like `lower_bounds`, in bfloat16 for its range. The rows need not be centred."""
    (count, width), middle = known.shape, _middle(known).double()
    kept = 1 - (width + 32) * 2**-51  # The rest is for the rounding of the float64 sums.
    right = known - middle
    lengths = torch.linalg.vector_norm(right, dim=1).square_().add_(added).mul_(kept)
    stride = count + -count % multiple
    chunk = max(1, launch.scratch_bytes // (10 * stride + 8 * width))
    bounds = launch.empty(min(chunk, len(asked)), stride, dtype=torch.bfloat16)
    bounds[:, count:].fill_(torch.inf)
    squares = launch.empty(len(bounds), count, dtype=torch.float64)
    for start in range(0, len(asked), chunk):
        left = asked[start : start + chunk] - middle
        own = torch.linalg.vector_norm(left, dim=1, keepdim=True).square_().mul_(kept)
        part = torch.add(own, lengths, out=squares[: len(left)])
        bounds[: len(left), :count] = part.addmm_(left, right.T, alpha=-2)
        yield start, bounds[: len(left)]
