"""The clustering head of DEC (Xie, Girshick and Farhadi, 2016)."""

import dataclasses

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clust import Context
from clust.nn.training import Objective, Recipe, Step, train
from clust.threads import torch_threads


def log_assignments(vectors: Tensor, centers: Tensor, alpha: float) -> Tensor:
    """log q: each vector's affinity to each centre, under Student's t with `alpha` degrees."""
    lengths = vectors.square().sum(dim=1, keepdim=True) + centers.square().sum(dim=1)
    squared = (lengths - 2 * vectors @ centers.T).clamp(min=0)
    return (torch.log1p(squared / alpha) * (-(alpha + 1) / 2)).log_softmax(dim=1)


def sharpened(log_q: Tensor) -> Tensor:
    """The target p: q squared, with each cluster's total taken out."""
    return (2 * log_q - log_q.logsumexp(dim=0)).softmax(dim=1)


def divergence(target: Tensor, log_q: Tensor) -> Tensor:
    """The mean KL(p || q)."""
    return (torch.xlogy(target, target) - target * log_q).sum() / len(target)


def probabilities(centers: np.ndarray, alpha: float, vectors: np.ndarray) -> np.ndarray:
    """q for arrays."""
    with torch_threads(1):
        rows, points = (torch.tensor(each, dtype=torch.float64) for each in (vectors, centers))
        return log_assignments(rows, points, alpha).exp().float().numpy()


class _Borders(Objective):
    """A Gaussian's cross-entropy: unlike the head's own, it heeds only items near a border."""

    def __init__(self, vectors: Tensor, labels: Tensor, centers: Tensor) -> None:
        super().__init__()
        self.vectors, self.labels, self.centers = vectors, labels, nn.Parameter(centers)

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        logits = self.vectors[rows] @ self.centers.T - self.centers.square().sum(dim=1) / 2
        return functional.cross_entropy(logits, self.labels[rows])


def fitted_centers(
    vectors: np.ndarray, labels: np.ndarray, means: np.ndarray, steps: int, context: Context
) -> np.ndarray:
    """The `means`, moved so that each item's nearest centre is that of its label."""
    origin, unit = vectors.mean(axis=0), (vectors - means[labels]).std() or 1
    rows, start = (torch.tensor((each - origin) / unit) for each in (vectors, means))
    objective = _Borders(rows, torch.tensor(labels).long(), start)
    recipe = Recipe(epochs=steps, batch_size=len(rows), learning_rate=0.02)
    on_cpu = dataclasses.replace(context, device="cpu")
    train(objective, len(rows), recipe, on_cpu, name="drse", identity=[vectors, labels])
    return objective.centers.numpy(force=True) * unit + origin


class _SelfTraining(Objective):
    def __init__(self, vectors: Tensor, centers: Tensor, alpha: float) -> None:
        super().__init__()
        self.vectors, self.centers, self.alpha = vectors, nn.Parameter(centers), alpha

    def start_epoch(self, step: Step) -> None:
        self.target = sharpened(log_assignments(self.vectors, self.centers, self.alpha))

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        log_q = log_assignments(self.vectors[rows], self.centers, self.alpha)
        return divergence(self.target[rows], log_q)


def self_trained(
    vectors: np.ndarray,
    centers: np.ndarray,
    alpha: float,
    epochs: int,
    rate: float,
    context: Context,
) -> np.ndarray:
    """The centres after minimising KL(p || q) with the vectors held still."""
    rows, start = (torch.tensor(each, device=context.device) for each in (vectors, centers))
    objective = _SelfTraining(rows, start, alpha)
    # Adam moves every coordinate by its step, so a wide centre would travel further.
    rate /= vectors.shape[1] ** 0.5
    recipe = Recipe(epochs=epochs, batch_size=max(256, len(rows) // 8), learning_rate=rate)
    train(objective, len(rows), recipe, context, name="dec", identity=[vectors, centers, alpha])
    return objective.centers.numpy(force=True)
