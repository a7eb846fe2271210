"""Launches cuda/knn.cuh on chunks of lower bounds. Always exact."""

import torch
from torch import Tensor

from clust.kernels.bounds import centered, lower_bounds
from clust.kernels.gpu import WARP, Launcher

_GROUP = 64


def _on_sphere(x: Tensor) -> Tensor:
    """Unit rows. A row of zeros points along an extra axis, at a right angle to the rest."""
    peaks = x.abs().amax(1, keepdim=True)
    x = torch.cat([x / peaks.where(peaks != 0, 1), (peaks == 0).float()], dim=1)
    return x.div_(x.norm(dim=1, keepdim=True))


def search(
    launch: Launcher, x: Tensor, queries: Tensor | None, *, k: int, cosine: bool
) -> tuple[Tensor, Tensor]:
    rows = len(x)
    first = 0 if queries is None else rows
    points = x if queries is None else torch.cat([x, queries])
    if cosine:
        points = _on_sphere(points)
    around, scale, zoom = centered(points, rows)
    # Distances are taken between the rows as given: centring rounds, which would break ties.
    points = (points * scale).mul_(zoom)

    keys = launch.empty(len(points) - first, k, dtype=torch.int64)
    for start, bounds in lower_bounds(launch, around[first:], around[:rows], _GROUP * WARP):
        count, stride = bounds.shape
        minima = launch.empty(count, stride // _GROUP, dtype=torch.int16)
        launch("knn_minima", minima.numel(), bounds, minima.numel(), minima)
        known = bounds, minima, stride, points, rows
        asked = points[first + start :], count, points.shape[1], first + start
        launch("knn_select", count * WARP, *known, *asked, k, keys[start:], launch.faults)
    squares = (keys >> 32).int().view(torch.float32).double() / (scale.double() * zoom) ** 2
    return (keys & 0x7FFFFFFF).int(), (squares / 2 if cosine else squares.sqrt()).float()
