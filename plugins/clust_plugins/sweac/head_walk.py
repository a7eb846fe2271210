"""A last training of the head, in which an image's neighbours stand in for its other views.

The head joins the prototypes that two views of an image confuse. A short training uses gentle
views, which confuse few, so the head has little to go by. Walks on the neighbour graph link them.
"""

import math

import numpy as np
from torch import Tensor, nn

from clust import Context, Features
from clust.algorithms.graph import average_over
from clust.nn.training import Objective, Recipe, Step, train
from clust.partitions import neighbor_graph
from clust_plugins.sweac import losses
from clust_plugins.sweac.options import SweacOptions

_NEIGHBORS, _STEPS, _BATCH, _RATE = 10, 150, 2048, 2e-3


class _Information(Objective):
    def __init__(self, head: nn.Module, features: Tensor, shares: Tensor, gamma: float) -> None:
        super().__init__()
        self.head, self.features, self.shares, self.gamma = head, features, shares, gamma

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        logits, shares = self.head(self.features[rows])[None], self.shares[rows][None]
        return losses.information(logits, shares, self.gamma) + losses.logit_penalty(logits)


def train_on_walks(
    head: nn.Module, features: Tensor, shares: Tensor, options: SweacOptions, context: Context
) -> None:
    """`features` are the whole images' vectors, and `shares` their prototypes' probabilities."""
    vectors = features.numpy(force=True)
    graph = neighbor_graph(Features(vectors, "cosine").space.neighbors(_NEIGHBORS)[0])
    reached = average_over(graph.astype(np.float32), shares.numpy(force=True), options.head_walk)
    objective = _Information(head, features, features.new_tensor(reached), options.gamma)
    epochs = math.ceil(_STEPS / max(1, len(vectors) // _BATCH))
    recipe = Recipe(epochs=epochs, batch_size=_BATCH, learning_rate=_RATE, drop_last=True)
    identity = [vectors, options.options()]
    train(objective, len(vectors), recipe, context, name="sweac", identity=identity)
