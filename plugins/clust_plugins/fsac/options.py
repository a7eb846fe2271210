"""The options of `fsac`."""

from typing import Literal

from clust import Encoder, option


class FsacOptions(Encoder):
    scaling: Literal["none", "minmax", "maxabs", "zscore", "unit_rows", "within"] = option(
        "within", "For tables and arrays, as in the encoder columns"
    )
    ablation: Literal["none", "no_scheduling", "no_aggregation", "no_mean_branch", "cnn_only"] = (
        option("none", "A part to leave out")
    )
    width: int = option(32, "Dimensions of the output", low=1, high=1024)
    n_centers: int = option(100, "Scheduling centres; unrelated to K", low=1, high=10_000)
    dropout: float = option(0.35, "In the fully connected layers", low=0, high=0.99)
    epochs: int = option(100, "Passes over the items, with the warm-up", low=1)
    warmup_epochs: int = option(10, "The first epochs, which only reconstruct", low=0)
    label_weight: float = option(0.1, "Weight of the k-means labels' cross-entropy", low=0)
    distance_weight: float = option(1.0, "Weight of keeping the input's distances", low=0)
    batch_size: int = option(300, "Items in a step", low=1)
    learning_rate: float = option(1e-3, "Adam's step", low=0)
    weight_decay: float = option(1e-4, "Adam's L2 term", low=0)
