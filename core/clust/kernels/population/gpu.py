"""Launches cuda/population.cuh on chunks of lower bounds.

A partition's result does not depend on the others in its call. Torch orders a sum by the shape of
the whole tensor, so it is given only integers to add up.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from clust.kernels.bounds import centered, fine_bounds, is_half_too_coarse, lower_bounds
from clust.kernels.centers.gpu import sum_by_label
from clust.kernels.gpu import WARP, Launcher

# What a cluster takes for each column of x: its partial sums, sums, mean and their temporaries.
_BYTES_PER_COLUMN = 56
_FIXED_POINT = 2.0**32


class _Clusters(NamedTuple):
    """The clusters of all partitions, numbered in one sequence that may end in empty ones."""

    order: Tensor  # (P * N,) the items, cluster by cluster
    starts: Tensor  # where each cluster begins in `order`, and where the last ends
    firsts: Tensor  # (P + 1,) each partition's first cluster
    owners: Tensor  # (N, P) each item's clusters
    names: Tensor
    sizes: Tensor
    means: Tensor
    spreads: Tensor  # the members' mean squared distance to the mean


def _clusters(launch: Launcher, x: Tensor, labels: Tensor) -> _Clusters:
    rows, width = x.shape
    names, order = labels.sort(dim=1, stable=True)
    is_first = names.diff(dim=1, prepend=names[:, :1] - 1) != 0
    numbers = is_first.flatten().cumsum(0).sub_(1)
    owners = torch.empty_like(labels).scatter_(1, order, numbers.view_as(labels)).T.contiguous()
    firsts = torch.cat([numbers[::rows], numbers[-1:] + 1])
    # Make room for a cluster per label if that is cheap. If not, wait to learn how many there are.
    count = labels.numel()
    if count * (2 * rows + _BYTES_PER_COLUMN * width) > launch.scratch_bytes // 4:
        count = int(firsts[-1])

    order = order.flatten()
    sums, squares, starts = sum_by_label(launch, x, order, numbers, count, period=rows)
    sizes = starts.diff().clamp_(min=1)
    means, spreads = launch.empty(count, width), launch.empty(count)
    launch("population_means", count * WARP, sums, squares, sizes, count, width, means, spreads)
    names = names.flatten()[starts[1:] - 1]
    return _Clusters(order, starts, firsts, owners, names, sizes, means, spreads)


def _silhouettes(launch: Launcher, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, _Clusters]:
    partitions, rows = labels.shape
    x = centered(x, rows)[0]
    found = _clusters(launch, x, labels)
    silhouettes, rivals = launch.empty(partitions, rows), torch.empty_like(labels)
    clusters = found.means, found.spreads, found.sizes, found.names, found.firsts, found.owners
    given = x, *x.shape, *clusters, partitions, silhouettes, rivals, launch.faults
    # An item needs two clusters of each partition. Either kind of bound gives the same results.
    is_fine = is_half_too_coarse(x, found.means, 2 * partitions, found.spreads)
    make_bounds = fine_bounds if is_fine else lower_bounds
    for start, bounds in make_bounds(launch, x, found.means, 8, found.spreads):
        count, stride = bounds.shape
        threads = count * partitions * WARP
        launch("population_silhouettes", threads, bounds, is_fine, stride, start, count, *given)
    return silhouettes, rivals, found


def samples(launch: Launcher, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    if not len(labels):
        return launch.empty(*labels.shape), torch.empty_like(labels)
    return _silhouettes(launch, x, labels)[:2]


def score(launch: Launcher, x: Tensor, neighbors: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    (rows, k), partitions = neighbors.shape, len(labels)
    if not partitions:
        return launch.empty(0, dtype=torch.float64), launch.empty(0, dtype=torch.float64)
    silhouettes, _, found = _silhouettes(launch, x, labels)
    inside = launch.empty(rows, partitions, dtype=torch.int32)
    graph = neighbors, rows, k, found.owners, partitions
    launch("population_edges", inside.numel(), *graph, inside, launch.faults)
    # Sums of integers do not depend on their order. `bincount` would wait for the device.
    ends = neighbors.flatten().clamp(0, rows - 1)
    degrees = ends.new_full((rows,), k).index_add_(0, ends, torch.ones_like(ends))
    before = torch.nn.functional.pad(degrees[found.order].cumsum(0), (1, 0))
    volumes = before[found.starts].diff()
    # A cluster's squared volume is its volume times the degree of each member.
    expected = (
        volumes[found.owners].mul_(degrees[:, None]).sum(0).double() / float(2 * rows * k) ** 2
    )
    modularity = inside.sum(0).double() / (rows * k) - expected
    totals = (silhouettes.nan_to_num() * _FIXED_POINT).long().sum(1).double()
    means = (totals / (rows * _FIXED_POINT)).where(found.firsts.diff() > 1, torch.nan)
    return means, modularity
