"""The options of `drse`."""

from typing import Literal

from clust import option
from clust.nn.image_encoder import TrainedImageEncoder


class DrseOptions(TrainedImageEncoder):
    epochs: int = option(40, "Passes with all three losses", low=0)
    pretrain_epochs: int = option(60, "Passes before those, with reconstruction alone", low=0)
    batch_size: int = option(64, "Images in a step", low=1)
    learning_rate: float = option(1e-3, "Adam's step", low=0)
    cooldown: float = option(
        0.5, "Last share of each phase, in which that step falls to 0", low=0, high=1
    )
    latent_dim: int | None = option(None, "Width of the output; by default K", low=1, high=4096)
    refresh: Literal["chains", "stages"] = option(
        "chains",
        "Cut the graph of mutual neighbours, or run two stages as the paper does",
    )
    refiner: str = option("layout", "The first stage, to 2 dimensions; the paper has umap")
    assigner: str = option("kmeans", "The second stage")
    mutual: bool = option(
        False, "stages: lay out the graph of chains, and keep any of its cuts that is better"
    )
    n_neighbors: int = option(10, "Neighbours of each item in a refresh", low=2, high=200)
    warm_start: bool = option(True, "Let a refresh start from its last layout")
    refresh_every: int = option(1, "Epochs between refreshes of the pseudo-labels", low=1)
    tol: float = option(0.0, "Stop once a refresh changes less than this share", low=0, high=1)
    target: Literal["labels", "sharpened"] = option(
        "labels", "What the head learns: the pseudo-labels, or the paper's sharpened q"
    )
    head_weight: float = option(1.0, "Weight of the head's KL loss", low=0)
    center_weight: float = option(0.1, "Weight of the center loss; lambda", low=0)
    center_rate: float = option(0.5, "How far a batch moves the centres", low=0, high=1)
    center_steps: int = option(
        0, "Last steps, which fit the centres alone to the last pseudo-labels", low=0
    )
    alpha: float = option(1.0, "Degrees of freedom of the head's Student's t", low=1e-3)
    augment: bool = option(True, "Train on transformed images: the Siamese branch")
    rotation: float = option(10.0, "The largest turn, in degrees", low=0, high=180)
    shift: float = option(0.1, "The largest move, as a share of the side", low=0, high=1)
