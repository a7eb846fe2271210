"""Reconstruction first, then with a pull towards the embedding's own k-means labels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from clust import Context
from clust.algorithms.kmeans import kmeans
from clust.nn.state import in_batches
from clust.nn.training import Objective, Step
from clust.partitions import cluster_means
from clust_plugins.fsac.network import Network
from clust_plugins.fsac.options import FsacOptions

_LEAST = 1e-7
#: The summed variance that the embedding aims at, at which the soft labels are fairly sure.
_SPREAD = 4.0


def distortion(embedded: Tensor, inputs: Tensor) -> Tensor:
    """Zero when the batch keeps its distances, up to one factor.

    A decoder can undo any warp of the embedding, while k-means cannot.
    """
    embedded, inputs = embedded - embedded.mean(dim=0), inputs - inputs.mean(dim=0)
    wanted = inputs @ inputs.T * (_SPREAD / inputs.shape[1])
    return functional.mse_loss(embedded @ embedded.T, wanted)


class SelfTraining(Objective):
    labels: Tensor
    means: Tensor

    def __init__(
        self, network: Network, data: Tensor, options: FsacOptions, context: Context
    ) -> None:
        super().__init__()
        self.network, self.data, self.options, self.context = network, data, options, context
        self.register_buffer("labels", data.new_zeros(len(data), dtype=torch.int64))
        self.register_buffer("means", data.new_zeros(context.n_clusters, options.width))

    def start_epoch(self, step: Step) -> None:
        if step.epoch == 0 and self.network.scheduler is not None:
            centers = self.network.scheduler.centers
            rng, count = self.context.rng(), len(centers)
            tokens = self.network.tokenizer(self.data[rng.integers(len(self.data), size=count)])
            centers.copy_(tokens[np.arange(count), rng.integers(tokens.shape[1], size=count)])
        if step.epoch >= self.options.warmup_epochs:
            embedded = in_batches(self.network, self.data).numpy(force=True)
            is_first = step.epoch == self.options.warmup_epochs
            start = None if is_first else cluster_means(embedded, self.labels.numpy(force=True))
            labels, means = kmeans(
                embedded,
                len(self.means),
                self.context.rng(),
                restarts=3 if is_first else 1,
                start=start,
            )
            self.labels.copy_(torch.from_numpy(labels))
            self.means.copy_(torch.from_numpy(means))

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        tokens, batch = self.network.tokenizer(self.data[rows]), self.data[rows].flatten(1)
        embedded = self.network.embed(tokens, step.generator)
        error = functional.mse_loss(self.network.decoder(embedded), batch)
        if weight := self.options.distance_weight:
            error = error + weight * distortion(self.network.embed(tokens), batch)
        if step.epoch < self.options.warmup_epochs:
            return error
        closeness = 2 * embedded @ self.means.T - self.means.square().sum(dim=1)
        shares = closeness.softmax(dim=1).clamp(_LEAST, 1 - _LEAST)
        targets = functional.one_hot(self.labels[rows], len(self.means)).float()
        return error + self.options.label_weight * functional.binary_cross_entropy(shares, targets)
