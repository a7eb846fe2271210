"""The `gat` refiner, which draws neighbours together unless told to be the paper's model."""

from typing import Any, Self

import numpy as np

from clust import Context, Features, InputError
from clust.algorithms.graph import edge_weights, fuzzy_graph, usual_neighbors
from clust.algorithms.working_space import working_space
from clust_plugins.gatbat.neighbor_attention import Network, loss_gradient
from clust_plugins.gatbat.neighbor_projection import agreed_directions
from clust_plugins.gatbat.options import GatOptions
from clust_plugins.gatbat.paper_gat import PaperGat


class Gat(GatOptions):
    """Multi-head attention over the neighbour graph, trained without labels.

    With the objective `neighbors` it learns a projection that keeps what neighbours agree on, then
    attention that draws them together. It ignores K, so one training serves a whole search.

    With `consistency`, the paper's, it trains with a clustering head for one K, to give confident
    assignments that neighbours share. The assigner `head` selects that objective.

    After Velickovic et al., Graph Attention Networks (2018), and doi:10.1038/s41598-025-31496-y.
    An option that is none takes the default of its objective, given here in that order.
    """

    def __new__(cls, **given: Any) -> Any:
        if given.get("objective") == "consistency":
            return PaperGat(**given)
        return super().__new__(cls, **given)

    def check(self, context: Context) -> None:
        if self.attention != "gat" or self.self_label_epochs:
            raise InputError(
                "gat.attention and gat.self_label_epochs belong to the objective consistency. "
                "Add --set gat.objective=consistency, or use --preset gatbat."
            )

    def with_head(self) -> Self:
        return self.replace(objective="consistency")

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        return n_rows * 4 * min(self.hidden or 48, width) * (self.layers + 6)

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        space = working_space(features.space)
        k = self.n_neighbors or usual_neighbors(len(space))
        vectors = agreed_directions(space, fuzzy_graph(space, k), self.hidden or 48)
        (neighbors, weights), distances = edge_weights(space, k), space.neighbors(k)[1]
        network = Network(vectors, neighbors, distances, weights, self, space.distance == "cosine")
        rate = 0.1 if self.learning_rate is None else self.learning_rate
        epochs = 2 if self.epochs is None else self.epochs
        momentum, energy = np.zeros_like(network.scorers), np.zeros_like(network.scorers)
        for step in range(1, epochs + 1):
            # The steps go from the nearest neighbour to the farthest, so no seed has a say.
            partners = neighbors[:, (step * neighbors.shape[1] - 1) // epochs]
            gradient = network.backward(loss_gradient(network.forward(), partners))
            momentum += 0.1 * (gradient - momentum)
            energy += 0.001 * (gradient**2 - energy)
            size = np.sqrt(energy / (1 - 0.999**step)) + 1e-8
            network.scorers -= rate * momentum / (1 - 0.9**step) / size
        return network.forward()
