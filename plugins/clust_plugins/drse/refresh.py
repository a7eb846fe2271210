"""Pseudo-labels from embeddings: by `chains`, or by a refiner and an assigner built by name."""

import dataclasses
from typing import Any, Literal

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from clust import Context, Features, InputError
from clust.nn.augment import as_images
from clust.nn.state import in_batches
from clust.partitions import absorb
from clust_plugins.drse.chains import Chains
from clust_plugins.drse.options import DrseOptions

_WIDTH, _RESTARTS = 2, 20
#: Pictures are compared at no more than this side.
_COMPARED_SIDE = 32
_HELD_SHARE = 0.1


class PseudoLabels(nn.Module):
    """The labels, and what one refresh leaves to the next. As buffers, a checkpoint holds them."""

    labels: Tensor
    #: The share of the labels that the last refresh changed.
    changed: Tensor
    #: Each image's nearest at the first refresh.
    first_neighbors: Tensor
    #: Its first `refined_width` columns are the last layout.
    refined: Tensor
    refined_width: Tensor

    def __init__(
        self, pixels: Tensor, latent_dim: int, options: DrseOptions, context: Context
    ) -> None:
        super().__init__()
        self.pixels, self.options, self.context, count = pixels, options, context, len(pixels)
        # A network that has barely trained would only undo the labels that the pixels gave.
        self._held_epochs = 0 if options.pretrain_epochs else _HELD_SHARE * options.epochs
        self.register_buffer("labels", torch.full((count,), -1))
        self.register_buffer("changed", torch.tensor(1.0))
        self.register_buffer("first_neighbors", torch.full((count, options.n_neighbors), -1))
        self.register_buffer("refined", torch.zeros(count, latent_dim))
        self.register_buffer("refined_width", torch.tensor(0))

    def renew(self, latent: np.ndarray, epoch: int) -> np.ndarray:
        # Each refresh draws anew, so that one unlucky layout does not come back every epoch.
        context = dataclasses.replace(self.context, seed=self.context.seed * 100_003 + epoch)
        earlier = self.labels.numpy(force=True).astype(np.int32) if epoch else None
        width = int(self.refined_width)
        previous = self.refined[:, :width].numpy(force=True) if width else None
        if self.options.refresh == "stages" and not self.options.mutual:
            features = Features(latent, "euclidean")
            labels, refined = pseudo_labels(features, previous, self.options, context)
        elif earlier is not None and epoch < self._held_epochs:
            return earlier
        else:
            labels, refined = self._by_chains(latent, earlier, previous, context)
        if earlier is not None:
            labels = renumbered(labels, earlier, context.n_clusters)
            self.changed.fill_((labels != earlier).mean())
        if self.options.warm_start and refined.shape[1] <= latent.shape[1]:
            self.refined[:, : refined.shape[1]] = torch.tensor(refined)
            self.refined_width.fill_(refined.shape[1])
        self.labels.copy_(torch.from_numpy(labels))
        return labels

    def _by_chains(
        self,
        latent: np.ndarray,
        earlier: np.ndarray | None,
        previous: np.ndarray | None,
        context: Context,
    ) -> tuple[np.ndarray, np.ndarray]:
        # An untrained network knows less about the pictures than their pixels do.
        is_untrained = earlier is None and not self.options.pretrain_epochs
        features = Features(_flattened(self.pixels) if is_untrained else latent, "euclidean")
        if earlier is None:
            nearest = features.space.neighbors(self.options.n_neighbors)[0]
            self.first_neighbors.copy_(torch.tensor(nearest))
        chains = Chains(features.space, self.first_neighbors.numpy(force=True), context.n_clusters)
        if self.options.refresh == "chains":
            labels, refined = chains.cut(previous, context.rng())
            return chains.better(labels, earlier, cautious=False), refined
        labels, refined = pseudo_labels(features, previous, self.options, context, chains.graph)
        labels = chains.recut(labels, refined, context.rng())
        # A plane can lay a part of one cluster beside another, and its cuts then join them.
        return chains.better(labels, earlier, cautious=True), refined


def pseudo_labels(
    features: Features,
    previous: np.ndarray | None,
    options: DrseOptions,
    context: Context,
    graph: sparse.csr_array | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the refiner's output, for which it may start from its `previous` one.

    A refiner that can lay out any graph is given `graph`.
    """
    count = context.n_clusters
    context = dataclasses.replace(
        context, reference_space=features.space, workspace=None, asked_clusters=(count, count)
    )
    refiner = _build(
        context, "refiner", options.refiner, width=_WIDTH, n_neighbors=options.n_neighbors
    )
    assigner = _build(context, "assigner", options.assigner, restarts=_RESTARTS)
    if graph is not None and hasattr(refiner, "of_graph"):
        refined = refiner.of_graph(graph, features, previous, context)
    elif previous is None:
        refined = refiner.fit_transform(features, context)
    else:
        refined = refiner.refit(features, previous, context)
    found = assigner.fit_predict(Features(refined, refiner.distance or "euclidean"), context)
    if not 0 <= found.labels.max() < count:
        raise InputError(
            f"drse.assigner={options.assigner} does not keep to {count} clusters. Use kmeans."
        )
    return absorb(found.labels, found.labels >= 0, features.values), refined


def renumbered(labels: np.ndarray, earlier: np.ndarray, n_clusters: int) -> np.ndarray:
    """`labels`, numbered to agree with `earlier` as far as they can."""
    overlap = np.zeros((n_clusters, n_clusters), np.int64)
    np.add.at(overlap, (labels, earlier), 1)
    return linear_sum_assignment(overlap, maximize=True)[1][labels]


def _flattened(pixels: Tensor) -> np.ndarray:
    height, width = (min(side, _COMPARED_SIDE) for side in pixels.shape[1:3])

    def flat(batch: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(as_images(batch), (height, width)).flatten(1)

    return in_batches(flat, pixels).numpy(force=True)


def _build(context: Context, kind: Literal["refiner", "assigner"], name: str, **wanted: int) -> Any:
    """The component, with whichever of the `wanted` options it has."""
    offered = context.build(kind, name).options()
    return context.build(kind, name, **{key: wanted[key] for key in wanted.keys() & offered})
