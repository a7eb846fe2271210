"""The `prcut` assigner."""

from typing import Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from clust import Assigner, Assignment, Choice, Context, Features, Projection, option
from clust.algorithms.kmeans import kmeans
from clust.kernels import knn_graph
from clust.linalg import map_rows, row_lengths
from clust.nn.attention import AttentionGraph
from clust.nn.fallback import cpu_if_gpu_fails
from clust.nn.state import to_arrays
from clust.nn.training import Objective, Recipe, Step, train
from clust_plugins.gatbat import losses

#: At the start, the lead of a usual item's first logit over its second.
_USUAL_MARGIN = 4.0


class Prcut(Assigner):
    """Trains a softmax head, started from k-means, to cut few edges of the neighbour graph.

    After Ghriss and Monteleoni, arXiv:2502.03405. Every step takes the whole graph.
    """

    takes_sample = True

    n_neighbors: int | None = option(
        None, "Edges of each item; by default 15, or fewer for small clusters", low=1, high=200
    )
    balance_weight: float = option(
        1.0, "beta, the weight of even cluster sizes", low=0, search=Choice(1.0, 10.0, 100.0)
    )
    epochs: int = option(100, "Training steps", low=0)
    learning_rate: float = option(0.02, "Adam's step", low=0)

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        return 32 * n_rows * n_clusters

    def quick(self) -> Self:
        return self.replace(epochs=min(self.epochs, 20))

    @cpu_if_gpu_fails
    def fit_predict(self, features: Features, context: Context) -> Assignment:
        space, n_clusters = features.space, context.n_clusters
        self.projection_ = vars(space.projection)
        centers = kmeans(space.vectors, n_clusters, context.rng(), restarts=4, max_iter=30)[1]
        # A head that starts unsure everywhere gains more from confidence than from a good cut.
        squared = knn_graph(centers, 2, queries=space.vectors, metric="euclidean")[1] ** 2
        self.unit_ = float(np.sqrt(np.median(np.diff(squared)) / _USUAL_MARGIN)) or 1.0
        k = self.n_neighbors or max(1, min(15, len(space) // n_clusters // 2))
        rows, neighbors = space.vectors / self.unit_, space.neighbors(k)[0]
        cut = _Cut(rows, centers / self.unit_, neighbors, self.balance_weight, context.device)
        recipe = Recipe(
            epochs=self.epochs, batch_size=1, learning_rate=self.learning_rate, weight_decay=1e-7
        )
        start = to_arrays(cut)
        train(cut, 1, recipe, context, name="prcut", identity=[rows, self.options()])
        self.head_ = to_arrays(cut)
        if len(np.unique(self._assign(space.vectors).labels)) < n_clusters:
            context.warn("The training of prcut emptied a cluster, so its k-means start stands.")
            self.head_ = start
        return self._assign(space.vectors)

    def predict(self, features: Features, context: Context) -> Assignment:
        return self._assign(Projection(**self.projection_)(features.values))

    def _assign(self, vectors: np.ndarray) -> Assignment:
        slopes, offsets = self.head_["slopes"], self.head_["offsets"]
        logits = map_rows(lambda rows: rows / self.unit_ @ slopes + offsets, vectors)
        return Assignment(logits.argmax(axis=1), softmax(logits, axis=1).max(axis=1))


class _Cut(Objective):
    def __init__(
        self, rows: np.ndarray, centers: np.ndarray, neighbors: np.ndarray, beta: float, device: str
    ) -> None:
        super().__init__()
        self.rows, self.beta = torch.tensor(rows, device=device), beta
        self.neighbors = AttentionGraph(torch.tensor(neighbors, device=device))
        # The logits are minus the squared distances, but for a term that all clusters share.
        self.slopes = nn.Parameter(torch.tensor(2 * centers.T.copy(), device=device))
        self.offsets = nn.Parameter(torch.tensor(-(row_lengths(centers) ** 2), device=device))

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        p = torch.addmm(self.offsets, self.rows, self.slopes).softmax(dim=1)
        return losses.ratio_cut(p, self.neighbors) + self.beta * losses.balance(p)
