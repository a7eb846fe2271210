"""The `sweac` encoder: its options, and what it keeps from training."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from clust import Context, Head, InputError, option
from clust.nn.image_encoder import TrainedImageEncoder
from clust.threads import thread_count, torch_threads

if TYPE_CHECKING:
    from torch import nn

    from clust_plugins.sweac.network import Backbone


class Sweac(TrainedImageEncoder):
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

    epochs: int = option(500, "Passes over the images", low=0)
    batch_size: int = option(256, "Images in a step", low=2)
    learning_rate: float = option(5e-4, "Adam's step, before the schedule", low=0)
    weight_decay: float = option(1e-5, "Adam's L2 term", low=0)
    width: int = option(64, "Channels of the first stage; the output has 8 times", low=1, high=256)
    blocks: int = option(2, "Residual blocks in each of the four stages", low=1, high=16)
    ear: bool = option(True, "End the first three stages with EAR attention")
    groups: int = option(8, "Groups of channels in EAR; must divide width", low=1)
    projection: int = option(128, "Width of the prototypes", low=1, high=4096)
    n_prototypes: int = option(1000, "Prototypes, M; at least K", low=2, high=65536)
    temperature: float = option(0.1, "Of the softmax over prototypes; tau", low=1e-3)
    epsilon: float = option(0.05, "Softness of the codes", low=1e-4)
    sinkhorn_iters: int = option(3, "Balancing steps for the codes", low=1)
    head_width: int = option(1024, "Width of the head's two hidden layers", low=1, high=8192)
    gamma: float = option(4.0, "Weight of even cluster sizes", low=0)
    detach_head: bool = option(True, "Keep the head's loss from the backbone")
    head_items: int | None = option(None, "Train the head on this many first images only", low=2)
    large_views: int = option(2, "Crops that give codes", low=1, high=16)
    small_views: int = option(4, "Crops that only predict them", low=0, high=16)
    large_scale: float = option(0.875, "A large view's side, as a share", low=0.1, high=1)
    small_scale: float = option(0.5625, "A small view's side, as a share", low=0.1, high=1)
    large_area: float = option(0.2, "Least share of the image in a large view", low=0.01, high=1)
    small_area: float = option(
        0.08, "The same for a small view; the most is 5 times that", low=0.01, high=0.2
    )
    flip: float = option(0.5, "Chance of a mirrored view", low=0, high=1)
    jitter: float = option(0.4, "Strength of the colour changes", low=0, high=1)
    grey: float = option(0.25, "Chance of a view without colour", low=0, high=1)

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
        import torch

        from clust.nn.seeding import seeded, torch_generator
        from clust.nn.state import to_arrays
        from clust.nn.training import Recipe, train
        from clust_plugins.sweac.objective import Swapping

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
        self.weights_, self.head_ = to_arrays(objective.backbone), to_arrays(objective.head)

    def trained_network(self) -> nn.Module:
        from clust.nn.seeding import seeded
        from clust.nn.state import from_arrays

        return from_arrays(seeded(self._backbone), self.weights_)

    def trained_head(self) -> Head:
        return self._probabilities

    def _probabilities(self, features: np.ndarray) -> np.ndarray:
        import torch

        from clust.nn.seeding import seeded
        from clust.nn.state import from_arrays, in_batches

        head = from_arrays(seeded(self._head), self.head_)
        with torch_threads(thread_count()):
            return in_batches(head, torch.tensor(features)).softmax(dim=1).numpy()

    def _backbone(self) -> Backbone:
        from clust_plugins.sweac.network import Backbone

        *sides, channels = self.shape_
        groups = self.groups if self.ear else None
        return Backbone(min(sides), channels, self.width, self.blocks, groups)

    def _head(self) -> nn.Module:
        from clust_plugins.sweac.network import cluster_head

        return cluster_head(8 * self.width, self.head_width, self.n_clusters_)
