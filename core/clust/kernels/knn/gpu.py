"""Launches cuda/knn.cuh on chunks of lower bounds. Always exact."""

import torch
from torch import Tensor

from clust.kernels.bounds import centered, fine_bounds, is_half_too_coarse, lower_bounds
from clust.kernels.gpu import WARP, Launcher
from clust.kernels.placement import GpuDeclinedError

_GROUP = 64


def _on_sphere(x: Tensor) -> Tensor:
    """Unit rows. A row of zeros points along an extra axis, at a right angle to the rest."""
    peaks = x.abs().amax(1, keepdim=True)
    x = torch.cat([x / peaks.where(peaks != 0, 1), (peaks == 0).float()], dim=1)
    return x.div_(x.norm(dim=1, keepdim=True))


def search(
    launch: Launcher,
    x: Tensor,
    queries: Tensor | None,
    *,
    k: int,
    cosine: bool,
    may_decline: bool,
    **_: object,
) -> tuple[Tensor, Tensor]:
    rows = len(x)
    first = 0 if queries is None else rows
    points = x if queries is None else torch.cat([x, queries])
    if cosine:
        points = _on_sphere(points)
    around, scale, zoom = centered(points, rows)
    # Distances are taken between the rows as given: centring rounds, which would break ties.
    points = (points * scale).mul_(zoom)

    is_fine = is_half_too_coarse(around[first:], around[:rows], k + 1)
    if is_fine and may_decline:  # Most cards are slow in float64.
        raise GpuDeclinedError
    make_bounds, source = (fine_bounds, points) if is_fine else (lower_bounds, around)

    keys = launch.empty(len(points) - first, k, dtype=torch.int64)
    for start, bounds in make_bounds(launch, source[first:], source[:rows], _GROUP * WARP):
        count, stride = bounds.shape
        minima = launch.empty(count, stride // _GROUP, dtype=torch.int16)
        launch("knn_minima", minima.numel(), bounds, minima.numel(), minima)
        known = bounds, is_fine, minima, stride, points, rows
        asked = points[first + start :], count, points.shape[1], first + start
        launch("knn_select", count * WARP, *known, *asked, k, keys[start:], launch.faults)
    squares = (keys >> 32).int().view(torch.float32).double() / (scale.double() * zoom) ** 2
    return (keys & 0x7FFFFFFF).int(), (squares / 2 if cosine else squares.sqrt()).float()
