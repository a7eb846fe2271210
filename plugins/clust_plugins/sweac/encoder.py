"""The `sweac` encoder: its training, and what it keeps."""

from typing import Self

import numpy as np
import torch
from torch import nn

from clust import Context, Head, InputError
from clust.nn.seeding import seeded, torch_generator
from clust.nn.state import from_arrays, in_batches, to_arrays
from clust.nn.training import Recipe, train
from clust.threads import thread_count, torch_threads
from clust_plugins.sweac.head_walk import train_on_walks
from clust_plugins.sweac.network import Backbone, cluster_head
from clust_plugins.sweac.objective import Swapping
from clust_plugins.sweac.options import SweacOptions


class Sweac(SweacOptions):
    """A ResNet that learns from the images it is given, with a head that clusters them.

    Random crops of an image must predict each other's balanced codes over many prototypes. The
    head learns the K clusters that tell most about those prototypes. The defaults are the paper's
    and need a GPU; the preset sweac-small is sized for a CPU.

    After Li and Yang, An End-to-End, Multi-Branch, Feature Fusion-Comparison Deep Clustering
    Method (2024), doi:10.3390/math12172749, and IMC-SwAV (Ntelemis, Jin and Thomas, 2022).

    Attributes
    ----------
    losses_ : array
        The mean loss of each epoch. It may be negative.
    """

    name = "sweac"
    # The head reads h at its own length; everything else compares it by direction.
    distance = "cosine"

    def for_testing(self) -> Self:
        return self.replace(epochs=2, width=8, blocks=1, n_prototypes=12, head_width=32)

    def check(self, context: Context) -> None:
        if self.ear and self.width % self.groups:
            raise InputError(f"sweac.groups, {self.groups}, must divide sweac.width, {self.width}.")
        if self.large_views + self.small_views < 2:
            raise InputError("sweac compares at least two views. Raise sweac.small_views.")
        if self.head_items and not self.detach_head:
            raise InputError("sweac.head_items needs sweac.detach_head=true.")

    def train(self, pixels: np.ndarray, context: Context) -> None:
        if context.n_clusters > self.n_prototypes:
            raise InputError(
                f"Cannot make {context.n_clusters} clusters of {self.n_prototypes} prototypes. "
                "Raise sweac.n_prototypes."
            )
        recipe = Recipe(
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            betas=(0.8, 0.999),
            weight_decay=self.weight_decay,
            drop_last=True,
        )
        self.n_clusters_, n_steps = (
            context.n_clusters,
            self.epochs * recipe.steps_per_epoch(len(pixels)),
        )
        images = torch.from_numpy(pixels).to(context.device)
        objective = seeded(
            lambda: Swapping(self._backbone(), self._head(), images, self, n_steps), context.seed
        )
        self.losses_ = train(
            objective,
            len(pixels),
            recipe,
            context,
            name=self.name,
            identity=[pixels, self.options()],
            threads=thread_count(),
        )
        objective.settle(torch_generator(context.seed, self.epochs))
        if self.head_walk:
            train_on_walks(objective.head, *objective.whole_images(), self.head_walk, context)
        self.weights_, self.head_ = to_arrays(objective.backbone), to_arrays(objective.head)

    def trained_network(self) -> nn.Module:
        return from_arrays(seeded(self._backbone), self.weights_)

    def trained_head(self) -> Head:
        return self._probabilities

    def _probabilities(self, features: np.ndarray) -> np.ndarray:
        head = from_arrays(seeded(self._head), self.head_)
        with torch_threads(thread_count()):
            return in_batches(head, torch.tensor(features)).softmax(dim=1).numpy()

    def _backbone(self) -> Backbone:
        *sides, channels = self.shape_
        groups = self.groups if self.ear else None
        return Backbone(min(sides), channels, self.width, self.blocks, groups)

    def _head(self) -> nn.Module:
        return cluster_head(8 * self.width, self.head_width, self.n_clusters_)
