"""Launches cuda/centers.cuh."""

import torch
from torch import Tensor

from clust.kernels.gpu import Launcher

_RUN = 128


def sum_by_label(
    launch: Launcher,
    x: Tensor,
    order: Tensor,
    labels: Tensor,
    n_labels: int,
    centers: Tensor | None = None,
    gradient: Tensor | None = None,
    *,
    period: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    """The sums and summed squares of `x[order] - centers` by their sorted `labels`, and where
    each label starts. Runs begin afresh every `period` rows, which must divide their number."""
    count, width = len(labels), x.shape[1]
    period = period or max(count, 1)
    runs = count // period * -(-period // _RUN)
    starts = torch.searchsorted(labels, torch.arange(n_labels + 1, device=launch.device))
    partials = launch.empty(runs + n_labels, width, 2, dtype=torch.float64)
    sums, squares = launch.empty(2, n_labels, width, dtype=torch.float64)
    groups = _RUN, period, centers, n_labels
    launch(
        "center_runs",
        runs * width,
        x,
        width,
        order,
        labels,
        count,
        *groups,
        gradient,
        partials,
        launch.faults,
    )
    launch(
        "center_totals",
        n_labels * width,
        partials,
        width,
        starts,
        *groups,
        sums,
        squares,
        launch.faults,
    )
    return sums, squares, starts


def update(
    launch: Launcher, x: Tensor, labels: Tensor, centers: Tensor, *, rate: float
) -> tuple[Tensor, Tensor, Tensor]:
    gradient = torch.empty_like(x)
    labels, order = labels.sort(stable=True)
    sums, squares, starts = sum_by_label(launch, x, order, labels, len(centers), centers, gradient)
    moved = centers.addcdiv(sums, starts.diff()[:, None] + 1, value=rate)
    return (squares.sum() / (2 * len(x))).float(), gradient, moved.float()
