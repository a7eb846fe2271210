"""The `drse` encoder: its options, and the order of its training."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from clust import Context, Head, InputError, option
from clust.nn.image_encoder import TrainedImageEncoder
from clust.threads import thread_count

if TYPE_CHECKING:
    from clust_plugins.drse.network import Autoencoder

#: Centres that lie this close together, in the head's own unit, have all but merged.
_COLLAPSED_SPREAD = 1e-3


class Drse(TrainedImageEncoder):
    """A small convolutional autoencoder that learns to cluster the images it is given.

    Each epoch a refresh turns the clean images' vectors into pseudo-labels. The network then
    learns to rebuild randomly transformed images, and to place each at its centre. The defaults
    are what measures best; the presets drse and drse+ are the paper's recipes.

    After Discriminative Representation Learning for Fast and Accurate Clustering (2026),
    doi:10.3390/app16062887.

    Attributes
    ----------
    centers_ : array (K, latent_dim)
    pseudo_labels_ : array (N,)
        Those of the last refresh, numbered as `centers_`.
    losses_ : array
        The mean loss of each epoch, pre-training first.
    """

    name = "drse"

    epochs: int = option(40, "Passes with all three losses", low=0)
    pretrain_epochs: int = option(60, "Passes before those, with reconstruction alone", low=0)
    batch_size: int = option(64, "Images in a step", low=1)
    learning_rate: float = option(1e-3, "Adam's step", low=0)
    cooldown: float = option(
        0.5, "Last share of each phase, in which that step falls to 0", low=0, high=1
    )
    latent_dim: int | None = option(None, "Width of the output; by default K", low=1, high=4096)
    refresh: Literal["chains", "stages"] = option(
        "chains",
        "Cut the graph of mutual neighbours, or run two stages as the paper does",
    )
    refiner: str = option("layout", "The first stage, to 2 dimensions; the paper has umap")
    assigner: str = option("kmeans", "The second stage")
    n_neighbors: int = option(10, "Neighbours of each item in a refresh", low=2, high=200)
    warm_start: bool = option(True, "Let a refresh start from its last layout")
    refresh_every: int = option(1, "Epochs between refreshes of the pseudo-labels", low=1)
    tol: float = option(0.0, "Stop once a refresh changes less than this share", low=0, high=1)
    target: Literal["labels", "sharpened"] = option(
        "labels", "What the head learns: the pseudo-labels, or the paper's sharpened q"
    )
    center_weight: float = option(0.1, "Weight of the center loss; lambda", low=0)
    center_rate: float = option(0.5, "How far a batch moves the centres", low=0, high=1)
    alpha: float = option(1.0, "Degrees of freedom of the head's Student's t", low=1e-3)
    augment: bool = option(True, "Train on transformed images: the Siamese branch")
    rotation: float = option(10.0, "The largest turn, in degrees", low=0, high=180)
    shift: float = option(0.1, "The largest move, as a share of the side", low=0, high=1)

    def for_testing(self) -> Self:
        return self.replace(epochs=2, pretrain_epochs=1)

    def check(self, context: Context) -> None:
        if self.refresh == "chains":
            if (self.refiner, self.assigner) != (Drse.refiner, Drse.assigner):
                raise InputError("drse.refiner and drse.assigner need --set drse.refresh=stages.")
            return
        context.build("refiner", self.refiner).check(context)
        assigner = context.build("assigner", self.assigner)
        if assigner.reads_head:
            raise InputError(f"drse.assigner cannot be {self.assigner}. Use tree or kmeans.")
        assigner.check(context)

    def train(self, pixels: np.ndarray, context: Context) -> None:
        import torch

        from clust.nn.state import to_arrays
        from clust.nn.training import Recipe, train
        from clust_plugins.drse.objectives import Clustering, Reconstruction

        if len(pixels) <= self.n_neighbors:
            raise InputError(
                f"drse needs more images than its {self.n_neighbors} neighbours, not "
                f"{len(pixels)}. Use --encoder pixels, or lower drse.n_neighbors."
            )
        network = self._untrained(self.latent_dim or context.n_clusters, context.seed)
        parts = network.to(context.device), torch.from_numpy(pixels).to(context.device), self
        pretraining, clustering = Reconstruction(*parts), Clustering(*parts, context)
        losses = [
            train(
                objective,
                len(pixels),
                Recipe(epochs=epochs, batch_size=self.batch_size, learning_rate=self.learning_rate),
                context,
                name=self.name,
                identity=[pixels, self.options(), type(objective).__name__],
                threads=thread_count(),
            )
            for objective, epochs in (
                (pretraining, self.pretrain_epochs),
                (clustering, self.epochs),
            )
            if epochs
        ]
        latent = clustering.refresh(self.epochs).numpy(force=True)
        self.weights_, self.losses_ = to_arrays(network), np.concatenate([[], *losses])
        self.centers_ = clustering.centers.numpy(force=True)
        self.pseudo_labels_ = clustering.pseudo.labels.numpy(force=True)
        self._report(latent, context)

    def trained_network(self) -> Autoencoder:
        from clust.nn.state import from_arrays

        return from_arrays(self._untrained(self.centers_.shape[1]), self.weights_)

    def trained_head(self) -> Head:
        from clust_plugins.drse.student import probabilities

        return partial(probabilities, self.centers_, self.alpha)

    def _untrained(self, latent_dim: int, seed: int = 0) -> Autoencoder:
        from clust.nn.seeding import seeded
        from clust_plugins.drse.network import Autoencoder

        height, width, channels = self.shape_
        return seeded(lambda: Autoencoder(height, width, channels, latent_dim), seed)

    def _report(self, latent: np.ndarray, context: Context) -> None:
        labels = self.trained_head()(latent).argmax(axis=1)
        sizes = np.bincount(labels, minlength=len(self.centers_))
        spread = float(np.sqrt(latent.var(axis=0).sum()))
        context.note(
            f"drse: the head agrees with {np.mean(labels == self.pseudo_labels_):.1%} of the last "
            f"pseudo-labels; the vectors' spread is {spread:.2g}."
        )
        if spread < _COLLAPSED_SPREAD or not sizes.all():
            context.warn(
                f"drse has collapsed: {np.count_nonzero(sizes)} of {len(sizes)} clusters are in "
                f"use, at a spread of {spread:.2g}. Raise drse.pretrain_epochs, or lower "
                "drse.center_weight."
            )
