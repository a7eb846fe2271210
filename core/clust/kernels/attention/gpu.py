"""Launches cuda/attention.cuh."""

import torch
from torch import Tensor

from clust.kernels.attention import SLOPE
from clust.kernels.gpu import WARP, Launcher


def forward(
    launch: Launcher,
    values: Tensor,
    source: Tensor,
    target: Tensor,
    neighbors: Tensor,
    bias: Tensor | None,
) -> tuple[Tensor, Tensor]:
    (targets, k), (_, heads, width) = neighbors.shape, values.shape
    out, weights = launch.empty(targets, heads, width), launch.empty(targets, k, heads)
    given = values, source, target, neighbors, bias, targets, k, heads, width, SLOPE
    launch("attention_forward", targets * heads * WARP, *given, out, weights, launch.faults)
    return out, weights


def backward(launch: Launcher, *arrays: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    values, source, target, gradient, _, weights, neighbors, starts, edges = arrays
    (targets, k), (sources, heads, width) = neighbors.shape, values.shape
    d_values, d_source, d_target, d_logits = map(
        torch.empty_like, (values, source, target, weights)
    )
    given = targets, k, heads, width, SLOPE
    launch("attention_logits", targets * heads * WARP, *arrays[:7], *given, d_logits, d_target)
    transposed = (
        gradient,
        weights,
        d_logits,
        starts,
        edges,
        edges // max(k, 1),
        sources,
        heads,
        width,
    )
    launch("attention_sources", sources * heads * WARP, *transposed, d_values, d_source)
    return d_values, d_source, d_target
