"""The options of `sweac`."""

from clust import option
from clust.nn.image_encoder import TrainedImageEncoder


class SweacOptions(TrainedImageEncoder):
    epochs: int = option(500, "Passes over the images", low=0)
    batch_size: int = option(256, "Images in a step", low=2)
    learning_rate: float = option(5e-4, "Adam's step, before the schedule", low=0)
    weight_decay: float = option(1e-5, "Adam's L2 term", low=0)
    width: int = option(64, "Channels of the first stage; the output has 8 times", low=1, high=256)
    blocks: int = option(2, "Residual blocks in each of the four stages", low=1, high=16)
    ear: bool = option(True, "End the first three stages with EAR attention")
    groups: int = option(8, "Groups of channels in EAR; must divide width", low=1)
    projection: int = option(128, "Width of the prototypes", low=1, high=4096)
    n_prototypes: int = option(1000, "Prototypes, M; at least K", low=2, high=65536)
    temperature: float = option(0.1, "Of the softmax over prototypes; tau", low=1e-3)
    epsilon: float = option(0.05, "Softness of the codes", low=1e-4)
    sinkhorn_iters: int = option(3, "Balancing steps for the codes", low=1)
    head_width: int = option(1024, "Width of the head's two hidden layers", low=1, high=8192)
    gamma: float = option(4.0, "Weight of even cluster sizes", low=0)
    detach_head: bool = option(True, "Keep the head's loss from the backbone")
    head_items: int | None = option(None, "Train the head on this many first images only", low=2)
    head_walk: int = option(
        0,
        "Then train the head on the prototypes that this many steps to neighbours reach",
        low=0,
        high=1000,
    )
    large_views: int = option(2, "Crops that give codes", low=1, high=16)
    small_views: int = option(4, "Crops that only predict them", low=0, high=16)
    large_scale: float = option(0.875, "A large view's side, as a share", low=0.1, high=1)
    small_scale: float = option(0.5625, "A small view's side, as a share", low=0.1, high=1)
    large_area: float = option(0.2, "Least share of the image in a large view", low=0.01, high=1)
    small_area: float = option(
        0.08, "The same for a small view; the most is 5 times that", low=0.01, high=0.2
    )
    flip: float = option(0.5, "Chance of a mirrored view", low=0, high=1)
    jitter: float = option(0.4, "Strength of the colour changes", low=0, high=1)
    grey: float = option(0.25, "Chance of a view without colour", low=0, high=1)
