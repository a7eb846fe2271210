"""The options of `gat`, which its two models share."""

from typing import Literal

from clust import Refiner, option


class GatOptions(Refiner):
    takes_sample = True

    objective: Literal["neighbors", "consistency"] = option("neighbors", "What it trains for")
    n_neighbors: int | None = option(None, "Attended to; 10 to 15, or 10", low=1, high=200)
    hidden: int | None = option(None, "Width of the output; 48, or 256", low=1, high=4096)
    heads: int = option(4, "Attention heads", low=1, high=64)
    layers: int = option(2, "Attention layers", low=0, high=16)
    epochs: int | None = option(None, "Training steps on the whole graph; 2, or 30", low=0)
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

    @property
    def logit_scale(self) -> float:
        # Cosines alone are too flat for a softmax to become confident.
        return 10 / self.temperature
