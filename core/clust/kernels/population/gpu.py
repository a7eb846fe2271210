"""Launches cuda/population.cuh on chunks of lower bounds."""

from typing import NamedTuple

import torch
from torch import Tensor

from clust.kernels.bounds import centered, lower_bounds
from clust.kernels.centers.gpu import sum_by_label
from clust.kernels.gpu import WARP, Launcher

# What a cluster takes for each column of x: its partial sums, sums, mean and their temporaries.
_BYTES_PER_COLUMN = 56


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
    sums, squares, starts = sum_by_label(launch, x, order, numbers, count)
    sizes = starts.diff().clamp_(min=1)
    means, mean_squares = sums.div_(sizes[:, None]), squares.sum(1) / sizes
    spreads = mean_squares - means.square().sum(1)
    # Equal rows must come out at exactly 0, not at the rounding of these sums.
    spreads = spreads.where(spreads > 1e-12 * mean_squares, 0)
    names = names.flatten()[starts[1:] - 1]
    return _Clusters(order, starts, firsts, owners, names, sizes, means.float(), spreads.float())


def _silhouettes(launch: Launcher, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, _Clusters]:
    partitions, rows = labels.shape
    x = centered(x, rows)[0]
    found = _clusters(launch, x, labels)
    silhouettes, rivals = launch.empty(partitions, rows), torch.empty_like(labels)
    clusters = found.means, found.spreads, found.sizes, found.names, found.firsts, found.owners
    given = x, *x.shape, *clusters, partitions, silhouettes, rivals, launch.faults
    for start, bounds in lower_bounds(launch, x, found.means, 8, found.spreads):
        count, stride = bounds.shape
        threads = count * partitions * WARP
        launch("population_silhouettes", threads, bounds, stride, start, count, *given)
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
    volumes = before[found.starts].diff().double()
    # A cluster's squared volume is its volume times the degree of each member.
    expected = volumes[found.owners].mul_(degrees[:, None]).sum(0) / float(2 * rows * k) ** 2
    modularity = inside.sum(0).double() / (rows * k) - expected
    return silhouettes.mean(1, dtype=torch.float64), modularity
