"""The center loss as a differentiable torch function."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from clust.kernels import Backend, center_update


class _CenterLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, labels: Tensor, centers: Tensor, rate: float, backend: Backend
    ) -> tuple[Tensor, Tensor]:
        loss, gradient, new_centers = center_update(x, labels, centers, rate=rate, backend=backend)
        ctx.save_for_backward(gradient)
        ctx.mark_non_differentiable(new_centers)
        return loss, new_centers

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return d_loss * ctx.saved_tensors[0], None, None, None, None


def center_loss(
    x: Tensor, labels: Tensor, centers: Tensor, *, rate: float = 0.5, backend: Backend = "auto"
) -> tuple[Tensor, Tensor]:
    """`clust.kernels.center_update` for training: the loss, and the centres after their step.

    The loss is differentiable in `x` only. The centres move by their own rule, so keep them in a
    buffer and out of the optimiser.

    Examples
    --------
    >>> x = torch.tensor([[2.0]], requires_grad=True)
    >>> loss, centers = center_loss(x, torch.tensor([0]), torch.zeros(1, 1))
    >>> loss.backward()
    >>> loss.item(), x.grad.item(), centers.item()
    (2.0, 2.0, 0.5)
    """
    return _CenterLoss.apply(x, labels, centers, rate, backend)
