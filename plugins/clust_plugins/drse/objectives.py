"""What DRSE minimises: reconstruction alone to pre-train, then with the two clustering losses."""

import dataclasses

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from clust import Context, Features
from clust.nn.augment import as_images, random_affine
from clust.nn.center_loss import center_loss
from clust.nn.precision import mixed_precision
from clust.nn.state import in_batches
from clust.nn.training import Objective, Step
from clust.partitions import cluster_means
from clust_plugins.drse import chains, refresh, student
from clust_plugins.drse.encoder import Drse
from clust_plugins.drse.network import Autoencoder

#: Pictures are compared at no more than this side.
_COMPARED_SIDE = 32


class Reconstruction(Objective):
    """L_r: the squared error in rebuilding a transformed image."""

    def __init__(self, network: Autoencoder, pixels: Tensor, options: Drse) -> None:
        super().__init__()
        self.network, self.pixels, self.options = network, pixels, options
        self.autocast = mixed_precision(pixels.device.type, options.precision)
        self.epochs = options.pretrain_epochs

    def rate_factor(self, step: Step) -> float:
        left, cooldown = 1 - step.epoch / self.epochs, self.options.cooldown
        return left / cooldown if left < cooldown else 1.0

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        return self.rebuild(rows, step)[1]

    def rebuild(self, rows: Tensor, step: Step) -> tuple[Tensor, Tensor]:
        """The transformed images' latent vectors, and L_r."""
        images, options = as_images(self.pixels[rows]), self.options
        if options.augment:
            images = random_affine(
                images, step.generator, degrees=options.rotation, shift=options.shift
            )
        with self.autocast:
            latent = self.network(images)
            rebuilt = self.network.decode(latent)
        return latent, functional.mse_loss(rebuilt, images)


class Clustering(Reconstruction):
    """L_r + L_c + lambda L_d. The clean images set the targets for the transformed ones."""

    centers: Tensor
    target: Tensor
    labels: Tensor
    #: Each image's nearest at the first refresh, for `chains`.
    first_neighbors: Tensor
    #: Its first `refined_width` columns are the refiner's last output.
    refined: Tensor
    refined_width: Tensor
    #: The share of the pseudo-labels that the last refresh changed.
    changed: Tensor

    def __init__(
        self, network: Autoencoder, pixels: Tensor, options: Drse, context: Context
    ) -> None:
        super().__init__(network, pixels, options)
        self.context, count, n_clusters = context, len(pixels), context.n_clusters
        self.epochs = options.epochs
        self.register_buffer("centers", torch.zeros(n_clusters, network.to_latent.out_features))
        self.register_buffer("target", torch.zeros(count, n_clusters))
        self.register_buffer("labels", torch.full((count,), -1))
        self.register_buffer("first_neighbors", torch.full((count, options.n_neighbors), -1))
        self.register_buffer("refined", torch.zeros(count, self.centers.shape[1]))
        self.register_buffer("refined_width", torch.tensor(0))
        self.register_buffer("changed", torch.tensor(1.0))
        self.to(pixels.device)

    def start_epoch(self, step: Step) -> None:
        if step.epoch % self.options.refresh_every == 0:
            self.refresh(step.epoch)

    def is_finished(self) -> bool:
        return bool(self.changed < self.options.tol)

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        options = self.options
        latent, reconstruction = self.rebuild(rows, step)
        log_q = student.log_assignments(latent, self.centers, options.alpha)
        pull, self.centers = center_loss(
            latent, self.labels[rows], self.centers, rate=options.center_rate
        )
        agreement = student.divergence(self.target[rows], log_q)
        return reconstruction + agreement + options.center_weight * pull

    def refresh(self, epoch: int) -> Tensor:
        """Renew the pseudo-labels, centres and targets; returns the clean images' vectors."""
        options, n_clusters = self.options, len(self.centers)
        with self.autocast:
            latent = in_batches(lambda batch: self.network(as_images(batch)), self.pixels)
        vectors, earlier = latent.numpy(force=True), self.labels.numpy(force=True)
        labels = self._pseudo_labels(vectors, epoch)
        if epoch:
            labels = refresh.renumbered(labels, earlier, n_clusters)
        self.changed.fill_((labels != earlier).mean())
        self.labels.copy_(torch.from_numpy(labels))
        # A cluster that has emptied keeps its centre.
        used = np.unique(labels)
        means = torch.from_numpy(cluster_means(vectors, labels)[used])
        self.centers[used.tolist()] = means.to(latent.device)
        if options.target == "labels":
            self.target.copy_(functional.one_hot(self.labels, n_clusters))
        else:
            log_q = student.log_assignments(latent, self.centers, options.alpha)
            self.target.copy_(student.sharpened(log_q))
        return latent

    def _pseudo_labels(self, vectors: np.ndarray, epoch: int) -> np.ndarray:
        # Each refresh draws anew, so that one unlucky layout does not come back every epoch.
        context = dataclasses.replace(self.context, seed=self.context.seed * 100_003 + epoch)
        options, width = self.options, int(self.refined_width)
        previous = self.refined[:, :width].numpy(force=True) if width else None
        if options.refresh == "stages":
            labels, refined = refresh.pseudo_labels(vectors, previous, options, context)
        else:
            # An untrained network knows less about the pictures than their pixels do.
            is_trained = epoch or options.pretrain_epochs
            space = Features(vectors if is_trained else self._flat_pixels(), "euclidean").space
            if not epoch:
                self.first_neighbors.copy_(torch.tensor(space.neighbors(options.n_neighbors)[0]))
            first = self.first_neighbors.numpy(force=True)
            earlier = self.labels.numpy(force=True).astype(np.int32) if epoch else None
            labels, refined = chains.pseudo_labels(
                space, first, earlier, previous, context.n_clusters, context.rng()
            )
        if options.warm_start and refined.shape[1] <= self.refined.shape[1]:
            self.refined[:, : refined.shape[1]] = torch.tensor(refined)
            self.refined_width.fill_(refined.shape[1])
        return labels

    def _flat_pixels(self) -> np.ndarray:
        height, width = (min(side, _COMPARED_SIDE) for side in self.pixels.shape[1:3])

        def flat(batch: Tensor) -> Tensor:
            return functional.adaptive_avg_pool2d(as_images(batch), (height, width)).flatten(1)

        return in_batches(flat, self.pixels).numpy(force=True)
