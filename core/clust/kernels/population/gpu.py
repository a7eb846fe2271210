"""Launches cuda/population.cuh. It waits for the GPU, as the cluster count sizes its arrays."""

import torch
from torch import Tensor

from clust.kernels.arrays import not_finite, out_of_range
from clust.kernels.centers.gpu import sum_by_label
from clust.kernels.gpu import WARP, Launcher
from clust.kernels.population import negative_label

_ITEMS_PER_WARP = 4 * WARP


def _silhouettes(launch: Launcher, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each item's silhouette, its rival's label, and its cluster's number in the population."""
    (partitions, rows), width = labels.shape, x.shape[1]
    x = x.double() - x[:: max(1, rows // 15)].median(dim=0).values
    peak = x.abs().max()
    if not peak.isfinite():
        raise not_finite("x")
    if (labels < 0).any():
        raise negative_label()
    silhouettes, rivals = launch.empty(partitions, rows), torch.empty_like(labels)
    if not partitions:
        return silhouettes, rivals, labels
    # A power of two that keeps the squares within float32.
    x = (x * torch.exp2(40 - peak.clamp(min=1e-50).log2().floor())).float()

    names, order = labels.sort(dim=1, stable=True)
    is_first = names.diff(dim=1, prepend=names[:, :1] - 1) != 0
    numbers = is_first.flatten().cumsum(0) - 1
    owners = torch.empty_like(labels).scatter_(1, order, numbers.view_as(labels))
    firsts = torch.cat([numbers[::rows], numbers[-1:] + 1])
    names = names[is_first]
    sums, squares, sizes = sum_by_label(launch, x, order.flatten(), numbers, len(names))
    means, mean_squares = sums / sizes[:, None], squares.sum(1) / sizes
    spreads = mean_squares - means.square().sum(1)
    # Equal rows must come out at exactly 0, not at the rounding of these sums.
    spreads = spreads.where(spreads > 1e-12 * mean_squares, 0).float()

    threads = partitions * -(-rows // _ITEMS_PER_WARP) * WARP
    items = x.T.contiguous(), rows, width
    clusters = means.float().T.contiguous(), len(names), spreads, sizes, firsts, owners
    launch("population_silhouettes", threads, *items, *clusters, partitions, silhouettes, rivals)
    return silhouettes, names[rivals].where(rivals >= 0, -1), owners


def samples(launch: Launcher, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    return _silhouettes(launch, x, labels)[:2]


def score(launch: Launcher, x: Tensor, neighbors: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    rows, k = neighbors.shape
    if ((neighbors < 0) | (neighbors >= rows)).any():
        raise out_of_range("neighbors", rows)
    silhouettes, _, owners = _silhouettes(launch, x, labels)
    inside = launch.empty(*labels.shape, dtype=torch.int32)
    launch("population_edges", labels.numel(), neighbors, rows, k, owners, len(labels), inside)
    degrees = (k + torch.bincount(neighbors.flatten(), minlength=rows)).expand_as(labels)
    # Sums of integers do not depend on their order.
    volumes = torch.zeros_like(labels).scatter_add_(
        1, owners - owners.amin(1, keepdim=True), degrees
    )
    expected = (volumes.double() / (2 * rows * k)).square().sum(1)
    return silhouettes.double().mean(1), inside.sum(1).double() / (rows * k) - expected
