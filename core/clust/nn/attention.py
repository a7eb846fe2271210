"""Differentiable multi-head attention over a neighbour graph."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from clust.kernels import AttentionGraph, Backend, attention_backward, attention_forward
from clust.kernels.arrays import Array

__all__ = ["AttentionGraph", "graph_attention"]


class _GraphAttention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        source: Tensor,
        target: Tensor,
        graph: AttentionGraph,
        bias: Tensor | None,
        backend: Backend,
    ) -> Tensor:
        out, weights = attention_forward(values, source, target, graph, bias, backend=backend)
        ctx.save_for_backward(values, source, target, out, weights)
        ctx.graph, ctx.backend = graph, backend
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        values, source, target, out, weights = ctx.saved_tensors
        gradients = attention_backward(
            gradient, values, source, target, ctx.graph, out, weights, backend=ctx.backend
        )
        return *gradients, None, None, None


def graph_attention(
    values: Tensor,
    source: Tensor,
    target: Tensor,
    neighbors: AttentionGraph | Array,
    bias: Tensor | None = None,
    *,
    backend: Backend = "auto",
) -> Tensor:
    """Average each node's neighbours with learned weights, as in a GAT layer.

    With ``j = neighbors[i, slot]``, ``out[i, h]`` is the mean of ``values[j, h]`` under the softmax
    of ``LeakyReLU(target[i, h] + source[j, h], 0.2) + bias[i, slot]`` (Velickovic et al., Graph
    Attention Networks, ICLR 2018, equations 3 and 4). Beyond its input and output it keeps only
    N x k x H weights, and its gradients repeat bit for bit.

    Parameters
    ----------
    values : tensor of shape (S, H, D)
    source : tensor of shape (S, H)
    target : tensor of shape (N, H)
        N is S unless new nodes attend to fitted ones.
    neighbors : AttentionGraph, or integers of shape (N, k)
        Self-loops included. In a training loop, pass an `AttentionGraph` built once.
    bias : tensor of shape (N, k), optional
        Not differentiated. -inf masks an edge.
    backend : {"auto", "reference", "cpu", "cuda", "cupy"}

    Returns
    -------
    tensor of shape (N, H, D), computed in float32 and given the dtype of `values`
    """
    if not isinstance(neighbors, AttentionGraph):
        neighbors = AttentionGraph(neighbors, len(values))
    return _GraphAttention.apply(values, source, target, neighbors, bias, backend).to(values.dtype)
