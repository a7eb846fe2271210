"""The paper's losses on cluster probabilities (N, K), in natural logarithms."""

from torch import Tensor

from clust.nn.attention import AttentionGraph, graph_attention

_LEAST = 1e-8
#: Self-labelling trusts the items that the teacher is surer of than this.
_TRUSTED = 0.85


def neighbor_mean(p: Tensor, neighbors: AttentionGraph) -> Tensor:
    even = p.new_zeros(len(p), 1)
    return graph_attention(p[:, None], even, even, neighbors)[:, 0]


def consistency(log_p: Tensor, neighbors: AttentionGraph) -> Tensor:
    """KL from the neighbours' mean assignment."""
    p = log_p.exp()
    return (p * (log_p - neighbor_mean(p, neighbors).clamp(min=_LEAST).log())).sum(dim=1).mean()


def entropy(log_p: Tensor) -> Tensor:
    return -(log_p.exp() * log_p).sum(dim=1).mean()


def balance(p: Tensor) -> Tensor:
    """KL from even cluster sizes."""
    shares = p.mean(dim=0).clamp(min=_LEAST)
    return (shares * (len(shares) * shares).log()).sum()


def self_labelling(log_p: Tensor, log_teacher: Tensor) -> tuple[Tensor, Tensor]:
    """KL from the teacher, and cross-entropy with its labels where it is sure."""
    surest, labels = log_teacher.max(dim=1, keepdim=True)
    is_trusted = surest.exp() > _TRUSTED
    return (
        (log_teacher.exp() * (log_teacher - log_p)).sum(dim=1).mean(),
        -(log_p.gather(1, labels) * is_trusted).sum() / is_trusted.sum().clamp(min=1),
    )


def ratio_cut(p: Tensor, neighbors: AttentionGraph) -> Tensor:
    """Each cluster's expected share of cut edges over its share of the items, summed."""
    around = neighbor_mean(p, neighbors)
    return ((p + around - 2 * p * around).mean(dim=0) / p.mean(dim=0).clamp(min=_LEAST)).sum()
