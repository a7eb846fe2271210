"""A last training of the head, in which an image's neighbours stand in for its other views.

The head joins the prototypes that two views of an image confuse. A short training uses gentle
views, which confuse few, so the head has little to go by. Walks on the neighbour graph link them.
"""

import math

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from clust import Context, Features
from clust.algorithms.graph import average_over, fuzzy_graph
from clust.algorithms.kmeans import kmeans
from clust.nn.training import Objective, Recipe, Step, train
from clust_plugins.sweac import losses

_NEIGHBORS, _RESTARTS, _STEPS, _BATCH, _RATE = 10, 5, 150, 2048, 2e-3


class _Naming(Objective):
    def __init__(self, head: nn.Module, features: Tensor, groups: Tensor) -> None:
        super().__init__()
        self.head, self.features, self.groups = head, features, groups

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        logits = self.head(self.features[rows])
        mistakes = functional.cross_entropy(logits, self.groups[rows])
        return mistakes + losses.logit_penalty(logits[None])


def train_on_walks(
    head: nn.Module, features: Tensor, prototypes: Tensor, steps: int, context: Context
) -> None:
    """`features` are the whole images' vectors, and `prototypes` the nearest of each.

    Images whose walks end at like prototypes are grouped by k-means, in Hellinger's distance.
    Descending the head's own loss instead stays in the optimum that it has already found.
    """
    vectors = features.numpy(force=True)
    graph = fuzzy_graph(Features(vectors, "cosine").space, _NEIGHBORS)
    reached = average_over(graph, functional.one_hot(prototypes).float().numpy(force=True), steps)
    count = min(context.n_clusters, len(vectors))
    groups = kmeans(np.sqrt(reached), count, context.rng(), restarts=_RESTARTS)[0]
    objective = _Naming(head, features, prototypes.new_tensor(groups))
    epochs = math.ceil(_STEPS / max(1, len(vectors) // _BATCH))
    recipe = Recipe(epochs=epochs, batch_size=_BATCH, learning_rate=_RATE, drop_last=True)
    train(objective, len(vectors), recipe, context, name="sweac", identity=[vectors, groups])
