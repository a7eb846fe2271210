"""The paper's graph attention network and its losses."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clust import Context, Space
from clust.algorithms.kmeans import kmeans
from clust.nn.attention import AttentionGraph, graph_attention
from clust.threads import torch_threads
from clust_plugins.gatbat.gat import LOGIT_SCALE, Gat


class Network(nn.Module):
    """A projection, then residual attention layers on unit rows. Untrained, it averages."""

    def __init__(
        self, inputs: int, hidden: int, heads: int, layers: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        width = math.ceil(hidden / heads) * heads
        entry = nn.init.orthogonal_(torch.empty(inputs, width), generator=generator)
        self.entry = nn.Parameter(entry)
        self.mixers = nn.Parameter(torch.eye(width).repeat(layers, 1, 1))
        scorers = torch.randn(layers, 2, heads, width // heads, generator=generator)
        self.scorers = nn.Parameter(0.1 * scorers)

    def forward(self, vectors: Tensor, graph: AttentionGraph) -> Tensor:
        state = functional.normalize(vectors @ self.entry)
        for mixer, scorer in zip(self.mixers, self.scorers, strict=True):
            values = (state @ mixer).unflatten(1, scorer.shape[1:])
            source, target = torch.einsum("nhd,shd->snh", values, scorer)
            gathered = graph_attention(values, source, target, graph).flatten(1)
            state = functional.normalize(state + functional.elu(gathered))
        return state


def losses(logits: Tensor, neighbors: AttentionGraph) -> tuple[Tensor, Tensor, Tensor]:
    """KL from the neighbours' mean assignment, entropy, and KL from even cluster sizes."""
    log_p = logits.log_softmax(dim=1)
    p, even = log_p.exp(), logits.new_zeros(len(logits), 1)
    around = graph_attention(p[:, None], even, even, neighbors)[:, 0].clamp(min=1e-8)
    shares = p.mean(dim=0).clamp(min=1e-8)
    return (
        (p * (log_p - around.log())).sum(dim=1).mean(),
        -(p * log_p).sum(dim=1).mean(),
        (shares * (len(shares) * shares).log()).sum(),
    )


def train(options: Gat, space: Space, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """The refined unit vectors, and the head's centres."""
    indices = space.neighbors(options.n_neighbors or 10)[0]
    others = AttentionGraph(indices)
    graph = AttentionGraph(np.column_stack([np.arange(len(space)), indices]))
    weights = options.consistency_weight, options.entropy_weight, options.balance_weight
    rate = 1e-3 if options.learning_rate is None else options.learning_rate
    # Torch orders its sums by its thread count; the attention kernel does not, and keeps its own.
    with torch_threads(1), torch.enable_grad():
        vectors = torch.tensor(space.vectors, device=context.device)
        generator = torch.Generator().manual_seed(int(context.rng().integers(2**63)))
        shape = vectors.shape[1], options.hidden or 256, options.heads, options.layers
        network = Network(*shape, generator).to(context.device)
        # A random head collapses: one confident cluster makes both losses zero.
        start = network(vectors, graph).numpy(force=True)
        centers = kmeans(start, context.n_clusters, context.rng(), restarts=4, max_iter=30)[1]
        if options.epochs == 0:
            return start, centers
        head = nn.Parameter(torch.tensor(centers, device=context.device))
        adam = torch.optim.Adam([*network.parameters(), head], lr=rate)
        for _ in range(options.epochs or 30):
            cosines = network(vectors, graph) @ functional.normalize(head).T
            terms = losses(cosines * (LOGIT_SCALE / options.temperature), others)
            adam.zero_grad()
            torch.stack([w * term for w, term in zip(weights, terms, strict=True)]).sum().backward()
            adam.step()
        return network(vectors, graph).numpy(force=True), head.numpy(force=True)
