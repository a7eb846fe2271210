"""What DRSE minimises: reconstruction alone to pre-train, then with the two clustering losses."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from clust import Context
from clust.nn.augment import as_images, random_affine
from clust.nn.center_loss import center_loss
from clust.nn.precision import mixed_precision
from clust.nn.state import in_batches
from clust.nn.training import Objective, Step
from clust.partitions import cluster_means
from clust_plugins.drse import student
from clust_plugins.drse.network import Autoencoder
from clust_plugins.drse.options import DrseOptions
from clust_plugins.drse.refresh import PseudoLabels

#: Steep, because the squared error is a hundredth of the other losses.
_RAMP_POWER = 4


class Reconstruction(Objective):
    """L_r: the squared error in rebuilding a transformed image."""

    def __init__(self, network: Autoencoder, pixels: Tensor, options: DrseOptions) -> None:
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

    def __init__(
        self, network: Autoencoder, pixels: Tensor, options: DrseOptions, context: Context
    ) -> None:
        super().__init__(network, pixels, options)
        count, n_clusters = len(pixels), context.n_clusters
        self.epochs = options.epochs
        self.register_buffer("centers", torch.zeros(n_clusters, network.to_latent.out_features))
        self.register_buffer("target", torch.zeros(count, n_clusters))
        self.pseudo = PseudoLabels(pixels, self.centers.shape[1], options, context)
        self.to(pixels.device)

    def start_epoch(self, step: Step) -> None:
        if step.epoch % self.options.refresh_every == 0:
            self.refresh(step.epoch)

    def is_finished(self) -> bool:
        # While the losses are being brought in, labels that stand have not been learnt yet.
        return bool(self.options.pretrain_epochs and self.pseudo.changed < self.options.tol)

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        options = self.options
        latent, reconstruction = self.rebuild(rows, step)
        log_q = student.log_assignments(latent, self.centers, options.alpha)
        pull, self.centers = center_loss(
            latent, self.pseudo.labels[rows], self.centers, rate=options.center_rate
        )
        agreement = student.divergence(self.target[rows], log_q)
        clustering = options.head_weight * agreement + options.center_weight * pull
        # At full weight from the start, the network would learn the first labels and nothing else.
        ramp = 1 if options.pretrain_epochs else ((step.epoch + 1) / self.epochs) ** _RAMP_POWER
        return reconstruction + ramp * clustering

    def refresh(self, epoch: int) -> Tensor:
        """Renew the pseudo-labels, centres and targets; returns the clean images' vectors."""
        options, n_clusters = self.options, len(self.centers)
        with self.autocast:
            latent = in_batches(lambda batch: self.network(as_images(batch)), self.pixels)
        vectors = latent.numpy(force=True)
        labels = self.pseudo.renew(vectors, epoch)
        # A cluster that has emptied keeps its centre.
        used = np.unique(labels)
        means = torch.from_numpy(cluster_means(vectors, labels)[used])
        self.centers[used.tolist()] = means.to(latent.device)
        if options.target == "labels":
            self.target.copy_(functional.one_hot(self.pseudo.labels, n_clusters))
        else:
            log_q = student.log_assignments(latent, self.centers, options.alpha)
            self.target.copy_(student.sharpened(log_q))
        return latent
