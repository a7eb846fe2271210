"""DRSE as one would first write it: float32 torch, umap-learn and scikit-learn."""

import math
import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn import functional


def pseudo_labels(latent: np.ndarray, n_clusters: int) -> np.ndarray:
    from umap import UMAP

    # Without a seed, umap-learn uses every thread.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        plane = UMAP(n_neighbors=10, min_dist=0.01).fit_transform(latent)
    return KMeans(n_clusters, n_init=20, random_state=0).fit_predict(plane)


def fit_predict(
    pixels: np.ndarray, n_clusters: int, pretrain_epochs: int, epochs: int
) -> np.ndarray:
    """Labels for grey squares (N, S, S), with S a multiple of 8."""
    images, inner = torch.from_numpy(pixels)[:, None] / 255, pixels.shape[1] // 8
    leak = nn.LeakyReLU(0.2)
    encoder = nn.Sequential(
        *(nn.Conv2d(1, 32, 5, 2, 2), leak, nn.Conv2d(32, 64, 5, 2, 2), leak),
        *(nn.Conv2d(64, 128, 3, 2, 1), leak, nn.Flatten(), nn.Linear(128 * inner**2, n_clusters)),
    )
    decoder = nn.Sequential(
        *(nn.Linear(n_clusters, 128 * inner**2), leak, nn.Unflatten(1, (128, inner, inner))),
        *(nn.ConvTranspose2d(128, 64, 3, 2, 1, 1), leak, nn.ConvTranspose2d(64, 32, 5, 2, 2, 1)),
        *(leak, nn.ConvTranspose2d(32, 1, 3, 2, 1, 1), leak),
    )
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])

    @torch.no_grad()
    def refresh() -> tuple[Tensor, Tensor, Tensor]:
        latent = torch.cat([encoder(batch) for batch in images.split(256)])
        labels = torch.from_numpy(pseudo_labels(latent.numpy(), n_clusters)).long()
        centers = torch.stack([latent[labels == label].mean(0) for label in range(n_clusters)])
        return labels, centers, _student(latent, centers)

    for epoch in range(-pretrain_epochs, epochs):
        if epoch >= 0:
            labels, centers, q = refresh()
            target = functional.normalize(q**2 / q.sum(0), p=1)
        for rows in torch.randperm(len(images)).split(256):
            batch = _transformed(images[rows])
            latent = encoder(batch)
            loss = functional.mse_loss(decoder(latent), batch)
            if epoch >= 0:
                log_q, offsets = _student(latent, centers).log(), latent - centers[labels[rows]]
                loss = loss + functional.kl_div(log_q, target[rows], reduction="batchmean")
                loss = loss + 0.5 * offsets.square().sum(1).mean()
                members = functional.one_hot(labels[rows], n_clusters).T.float()
                centers = centers + 0.5 * members @ offsets.detach() / (1 + members.sum(1)[:, None])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return refresh()[2].argmax(1).numpy()


def _student(latent: Tensor, centers: Tensor) -> Tensor:
    return functional.normalize(1 / (1 + (latent[:, None] - centers).square().sum(2)), p=1)


def _transformed(images: Tensor) -> Tensor:
    turn, right, down = torch.rand(3, len(images)) * 2 - 1
    cos, sin = (turn * math.radians(10)).cos(), (turn * math.radians(10)).sin()
    maps = torch.stack([cos, -sin, 0.2 * right, sin, cos, 0.2 * down], 1).view(-1, 2, 3)
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
