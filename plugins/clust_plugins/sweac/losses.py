"""SwEAC's losses. Each takes float32 tensors with the views first: (V, B, ...)."""

import torch
from torch import Tensor

from clust.kernels import sinkhorn

_TINY = 1e-12


def swapped_prediction(
    scores: Tensor, n_large: int, *, temperature: float, epsilon: float, n_iters: int
) -> Tensor:
    """L_swap: how badly the other views predict the balanced codes of each large one."""
    log_p = (scores / temperature).log_softmax(dim=2)
    codes = torch.stack(
        [sinkhorn(view, epsilon=epsilon, n_iters=n_iters) for view in scores[:n_large].detach()]
    )
    others = log_p.sum(dim=0) - log_p[:n_large]
    return -(codes * others).sum() / (n_large * (len(scores) - 1) * scores.shape[1])


def information(logits: Tensor, prototypes: Tensor, gamma: float) -> Tensor:
    """L_clu: H(cluster | prototype) - gamma H(cluster), as a mean over all pairs of views."""
    joint = torch.einsum("jbk,ibm->jikm", logits.softmax(dim=2), prototypes) / logits.shape[1]
    clusters, given = joint.sum(dim=3), joint.sum(dim=2)
    pairs = len(logits) ** 2
    return (_entropy(joint) - _entropy(given) - gamma * _entropy(clusters)) / pairs


def logit_penalty(logits: Tensor) -> Tensor:
    """L_reg: keeps the head's softmax from saturating."""
    return 0.01 * (logits.abs() - 5).relu().sum(dim=2).mean()


def _entropy(shares: Tensor) -> Tensor:
    return -(shares * shares.clamp(min=_TINY).log()).sum()
