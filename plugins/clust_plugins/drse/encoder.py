"""The `drse` encoder: the order of its training, and what it keeps."""

from functools import partial
from typing import Self

import numpy as np
import torch

from clust import Context, Head, InputError
from clust.nn.seeding import seeded
from clust.nn.state import from_arrays, to_arrays
from clust.nn.training import Recipe, train
from clust.threads import thread_count
from clust_plugins.drse.network import Autoencoder
from clust_plugins.drse.objectives import Clustering, Reconstruction
from clust_plugins.drse.options import DrseOptions
from clust_plugins.drse.student import fitted_centers, probabilities

#: Centres that lie this close together, in the head's own unit, have all but merged.
_COLLAPSED_SPREAD = 1e-3


class Drse(DrseOptions):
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
        if len(pixels) <= self.n_neighbors:
            raise InputError(
                f"drse needs more images than its {self.n_neighbors} neighbours, not "
                f"{len(pixels)}. Use --encoder pixels, or lower drse.n_neighbors."
            )
        if self.tol and not self.pretrain_epochs:
            context.note("drse.tol has no effect without pre-training: all epochs are run.")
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
        if self.center_steps:
            self.centers_ = fitted_centers(
                latent, self.pseudo_labels_, self.centers_, self.center_steps, context
            )
        self._report(latent, context)

    def trained_network(self) -> Autoencoder:
        return from_arrays(self._untrained(self.centers_.shape[1]), self.weights_)

    def trained_head(self) -> Head:
        return partial(probabilities, self.centers_, self.alpha)

    def _untrained(self, latent_dim: int, seed: int = 0) -> Autoencoder:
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
                f"use, at a spread of {spread:.2g}. Raise drse.pretrain_epochs to 60 or more, or "
                "lower drse.center_weight."
            )
