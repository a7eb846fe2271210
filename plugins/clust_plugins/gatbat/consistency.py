"""Trains the paper's network together with a clustering head."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clust import Context, Space
from clust.algorithms.kmeans import kmeans
from clust.nn import training
from clust.nn.attention import AttentionGraph
from clust.nn.fallback import cpu_if_gpu_fails
from clust.nn.seeding import seeded
from clust.threads import torch_threads
from clust_plugins.gatbat import losses
from clust_plugins.gatbat.network import Network
from clust_plugins.gatbat.options import GatOptions


def _lifted(space: Space) -> np.ndarray:
    """Rows whose directions tell them apart, which is all that the network reads.

    Euclidean rows get one more column, of a constant. Seen from there, a row's length is an angle.
    """
    if space.distance == "cosine":
        return space.vectors
    radius = np.sqrt(space.vectors.var(axis=0).sum()) or 1
    return np.pad(space.vectors / radius, ((0, 0), (0, 1)), constant_values=1)


class Consistency(training.Objective):
    """Every step takes the whole graph. Once it has a `teacher`, it self-labels as well."""

    def __init__(self, options: GatOptions, space: Space, context: Context) -> None:
        super().__init__()
        self.options, self.vectors = options, torch.tensor(_lifted(space), device=context.device)
        indices = space.neighbors(options.n_neighbors or 10)[0]
        neighbors = torch.tensor(indices, device=context.device)
        self.neighbors = AttentionGraph(neighbors)
        shape = self.vectors.shape[1], options.hidden or 256, options.heads, options.layers
        self.network = seeded(
            lambda: Network(*shape, neighbors, v2=options.attention == "gatv2"), context.seed
        ).to(context.device)
        # A random head collapses: one confident cluster makes both losses zero.
        start = self.network(self.vectors).numpy(force=True)
        centers = kmeans(start, context.n_clusters, context.rng(), restarts=4, max_iter=30)[1]
        self.head = nn.Parameter(torch.tensor(centers, device=context.device))
        self.teacher: Tensor | None = None

    def forward(self) -> Tensor:
        """The logarithms of the cluster probabilities."""
        cosines = self.network(self.vectors) @ functional.normalize(self.head).T
        return (cosines * self.options.logit_scale).log_softmax(dim=1)

    def loss(self, rows: Tensor, step: training.Step) -> Tensor:
        options, log_p = self.options, self()
        total = (
            options.consistency_weight * losses.consistency(log_p, self.neighbors)
            + options.entropy_weight * losses.entropy(log_p)
            + options.balance_weight * losses.balance(log_p.exp())
        )
        if self.teacher is None:
            return total
        distilled, labelled = losses.self_labelling(log_p, self.teacher)
        return total + options.distillation_weight * distilled + options.label_weight * labelled


@cpu_if_gpu_fails
def train(options: GatOptions, space: Space, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """The refined unit vectors, and the head's centres."""
    rate = 1e-3 if options.learning_rate is None else options.learning_rate

    def run(epochs: int) -> None:
        recipe = training.Recipe(epochs=epochs, batch_size=1, learning_rate=rate)
        identity = [space.vectors, options.options(), objective.teacher is None]
        training.train(objective, 1, recipe, context, name="gat", identity=identity)

    # Torch orders its sums by its thread count; the attention kernel does not, and keeps its own.
    with torch_threads(1), torch.no_grad():
        objective = Consistency(options, space, context)
        run(30 if options.epochs is None else options.epochs)
        if options.self_label_epochs:
            objective.teacher = objective()
            run(options.self_label_epochs)
        refined = objective.network(objective.vectors)
        return refined.numpy(force=True), objective.head.numpy(force=True)
