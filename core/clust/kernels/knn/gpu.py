"""Launches cuda/knn.cuh on chunks of a float16 matrix product. Always exact."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from clust.kernels.gpu import WARP, Launcher

_PRODUCTS_PER_CHUNK = 1 << 29
_PACK = 8


def _on_sphere(x: Tensor) -> Tensor:
    """Unit rows. A row of zeros points along an extra axis, at a right angle to the rest."""
    peaks = x.abs().amax(1, keepdim=True)
    x = torch.cat([x / peaks.where(peaks != 0, 1), peaks == 0], dim=1)
    return x / x.norm(dim=1, keepdim=True)


def search(
    launch: Launcher, x: Tensor, queries: Tensor | None, *, k: int, cosine: bool, exact: bool | None
) -> tuple[Tensor, Tensor]:
    rows = len(x)
    first = 0 if queries is None else rows
    points = x if queries is None else torch.cat([x, queries])
    if cosine:
        points = _on_sphere(points)
    # Powers of two, which change no tie: the first keeps squares within float32, the second
    # keeps the products of the centred rows within float16.
    peak = points.abs().max()
    scale = torch.exp2(-peak.log2().floor().clamp(-120, 120)).where(peak.isfinite(), torch.nan)
    points = points * scale * 2**30
    centered = points - points[: rows : max(1, rows // 15)].median(dim=0).values
    zoom = torch.exp2(6 - centered.norm(dim=1).max().log2().floor().clamp(min=-40))
    points, centered = points * zoom, centered * zoom
    norms = centered.square().sum(1)
    width = points.shape[1]
    halves = pad(centered.half(), (0, -width % _PACK, 0, _PACK))
    stride = rows + -rows % _PACK
    # Float16 rounds both factors and the product, and cuBLAS may round partial sums too.
    errors = 2**-8 + width * 2**-21, 1e-3 * width**0.5

    keys = launch.empty(len(points) - first, k, dtype=torch.int64)
    chunk = max(1, _PRODUCTS_PER_CHUNK // stride)
    for start in range(first, len(points), chunk):
        part = slice(start, min(start + chunk, len(points)))
        count = part.stop - start
        data = halves[part] @ halves[:stride].T, stride, points, norms, rows
        asked = points[part], norms[part], count, width, start
        launch(
            "knn_select",
            count * WARP,
            *data,
            *asked,
            k,
            *errors,
            keys[start - first :],
            launch.faults,
        )
    squares = (keys >> 32).int().view(torch.float32).double() / (scale.double() * zoom * 2**30) ** 2
    return (keys & 0x7FFFFFFF).int(), (squares / 2 if cosine else squares.sqrt()).float()
