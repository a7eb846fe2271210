"""The `gat` refiner: its options, and the choice between its two objectives."""

from functools import partial
from math import isqrt
from typing import Literal, Self

import numpy as np

from clust import Axis, Context, Features, Float, Head, InputError, Int, Refiner, option
from clust.linalg import map_rows, unit_rows

#: Cosines alone are too flat for a softmax to become confident.
LOGIT_SCALE = 10.0

_PAPER_AXES: dict[str, Axis] = {
    "n_neighbors": Int(5, 50),
    "hidden": Int(16, 768, log=True),
    "heads": Int(1, 8),
    "temperature": Float(0.05, 1.0),
    "consistency_weight": Float(0.1, 1.0),
    "entropy_weight": Float(0.1, 1.0),
    "learning_rate": Float(1e-5, 5e-3, log=True),
    "epochs": Int(10, 60),
}


class Gat(Refiner):
    """Multi-head attention over the neighbour graph, trained without labels.

    With the objective `neighbors` it learns a projection that keeps what neighbours agree on, then
    attention that draws them together. It ignores K, so one training serves a whole search.

    With `consistency`, the paper's, it trains with a clustering head for one K, to give confident
    assignments that neighbours share. The assigner `head` selects that objective.

    After Velickovic et al., Graph Attention Networks (2018), and doi:10.1038/s41598-025-31496-y.
    An option that is none takes the default of its objective, given here in that order.
    """

    takes_sample = True

    objective: Literal["neighbors", "consistency"] = option("neighbors", "What it trains for")
    n_neighbors: int | None = option(None, "Attended to; 10 to 15, or 10", low=1, high=200)
    hidden: int | None = option(None, "Width of the output; 96, or 256", low=1, high=4096)
    heads: int = option(4, "Attention heads", low=1, high=64)
    layers: int = option(2, "Attention layers", low=0, high=16)
    epochs: int | None = option(None, "Training steps on the whole graph; 4, or 30", low=0)
    learning_rate: float | None = option(None, "Adam's step; 0.1, or 0.001", low=0)
    temperature: float = option(0.5, "consistency: the head's softmax temperature", low=1e-3)
    consistency_weight: float = option(
        0.3, "consistency: weight of agreeing with neighbours", low=0
    )
    entropy_weight: float = option(0.7, "consistency: weight of being confident", low=0)
    balance_weight: float = option(0.0, "consistency: weight of even cluster sizes", low=0)
    screen: bool = option(True, "consistency: score candidates untrained, and train the finalists")
    attention: Literal["gat", "gatv2"] = option("gat", "consistency: how an edge is scored")
    self_label_epochs: int = option(
        0, "consistency: further steps in which finalists learn their own labels; try 3", low=0
    )
    distillation_weight: float = option(1.0, "Self-labelling: weight of the soft labels", low=0)
    label_weight: float = option(1.0, "Self-labelling: weight of the sure labels", low=0)

    def check(self, context: Context) -> None:
        if not self.needs_n_clusters and (self.attention != "gat" or self.self_label_epochs):
            raise InputError(
                "gat.attention and gat.self_label_epochs belong to the objective consistency. "
                "Add --set gat.objective=consistency, or use --preset gatbat."
            )

    @property
    def needs_n_clusters(self) -> bool:
        return self.objective == "consistency"

    def with_head(self) -> Self:
        return self.replace(objective="consistency")

    def search_space(self) -> dict[str, Axis]:
        return _PAPER_AXES if self.needs_n_clusters else {}

    def cluster_range(self, n_items: int) -> tuple[int, int] | None:
        return (2, max(2, min(50, isqrt(n_items)))) if self.needs_n_clusters else None

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        if self.needs_n_clusters:
            return n_rows * (24 * (self.hidden or 768) * (self.layers + 1) + 32 * n_clusters)
        return n_rows * 4 * min(self.hidden or 96, width) * (self.layers + 6)

    def quick(self) -> Self:
        if not self.needs_n_clusters:
            return self
        if not self.screen:
            return self.replace(self_label_epochs=0)
        # Untrained, the network is little more than an average over its neighbours.
        return type(self)(
            objective=self.objective, n_neighbors=self.n_neighbors, hidden=64, epochs=0
        )

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        if not self.needs_n_clusters:
            from clust_plugins.gatbat.neighbor_attention import gather

            return gather(self, features.space, context.rng())
        from clust_plugins.gatbat.consistency import train

        vectors, self.centers_ = train(self, features.space, context)
        return vectors

    def trained_head(self) -> Head | None:
        return partial(map_rows, self._probabilities) if self.needs_n_clusters else None

    def _probabilities(self, vectors: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        logits = vectors @ unit_rows(self.centers_).T * (LOGIT_SCALE / self.temperature)
        return softmax(logits, axis=1)
