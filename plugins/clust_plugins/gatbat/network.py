"""The paper's graph attention network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from clust.nn.attention import AttentionGraph, graph_attention

_EDGE_VALUES_AT_ONCE = 1 << 23


class Layer(nn.Module):
    """Attention with one source and one target score per node (Velickovic et al., 2018)."""

    def __init__(self, heads: int, head_width: int, neighbors: Tensor | AttentionGraph) -> None:
        super().__init__()
        self.neighbors = neighbors
        self.mixer = nn.Parameter(torch.eye(heads * head_width))
        self.scorer = nn.Parameter(0.1 * torch.randn(2, heads, head_width))

    def forward(self, state: Tensor) -> Tensor:
        values = (state @ self.mixer).unflatten(1, self.scorer.shape[1:])
        source, target = torch.einsum("nhd,shd->snh", values, self.scorer)
        return graph_attention(values, source, target, self.neighbors).flatten(1)


class LayerV2(nn.Module):
    """GATv2 (Brody et al., 2022), in which each node ranks its neighbours its own way.

    That takes a vector per edge, so a large graph goes in chunks that the backward pass recomputes.
    """

    def __init__(self, heads: int, head_width: int, neighbors: Tensor) -> None:
        super().__init__()
        self.neighbors = neighbors
        self.mixers = nn.Parameter(torch.eye(heads * head_width).repeat(2, 1, 1))
        self.scorer = nn.Parameter(0.1 * torch.randn(heads, head_width))

    def forward(self, state: Tensor) -> Tensor:
        values, targets = (state @ self.mixers).unflatten(2, self.scorer.shape)
        rows = max(1, _EDGE_VALUES_AT_ONCE // (self.neighbors.shape[1] * state.shape[1]))
        if rows >= len(state):
            return self._attend(values, targets, self.neighbors)
        chunks = zip(targets.split(rows), self.neighbors.split(rows), strict=True)
        return torch.cat(
            [checkpoint(self._attend, values, *chunk, use_reentrant=False) for chunk in chunks]
        )

    def _attend(self, values: Tensor, targets: Tensor, neighbors: Tensor) -> Tensor:
        around = values[neighbors]
        logits = (functional.leaky_relu(around + targets[:, None], 0.2) * self.scorer).sum(dim=3)
        return (logits.softmax(dim=1)[..., None] * around).sum(dim=1).flatten(1)


class Network(nn.Module):
    """A projection, then residual attention layers on unit rows. Untrained, it averages.

    `neighbors` (N, k) leaves out the node itself, which is added here.
    """

    def __init__(
        self, inputs: int, hidden: int, heads: int, layers: int, neighbors: Tensor, v2: bool = False
    ) -> None:
        super().__init__()
        head_width = math.ceil(hidden / heads)
        self.entry = nn.Parameter(nn.init.orthogonal_(torch.empty(inputs, heads * head_width)))
        nodes = torch.arange(len(neighbors), device=neighbors.device)
        with_self = torch.column_stack([nodes, neighbors])
        graph = AttentionGraph(with_self)
        self.layers = nn.ModuleList(
            LayerV2(heads, head_width, with_self) if v2 else Layer(heads, head_width, graph)
            for _ in range(layers)
        )

    def forward(self, vectors: Tensor) -> Tensor:
        state = functional.normalize(vectors @ self.entry)
        for layer in self.layers:
            state = functional.normalize(state + functional.elu(layer(state)))
        return state
