"""The trained encoders against plain loops, on short schedules. `papers` has their quality."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from clust import Context
from clust.engine.config import Config
from clust.inputs.images.in_memory import ImageArray
from clust.kernels.device import resolve_device
from clust_bench.measure import Measurement, Quality, Settings, measure, missing_modules, require
from clust_bench.suites.papers._figures import absent, load

_USPS, _K = "images/usps.npz", 10


def run(settings: Settings) -> Iterator[Measurement]:
    yield from _sweac(settings)
    if data := load(settings, _USPS):
        yield from _drse(settings, *data)
    else:
        yield absent("DRSE on USPS", _USPS)


def _drse(settings: Settings, pixels: np.ndarray, classes: np.ndarray) -> Iterator[Measurement]:
    import torch
    from sklearn.metrics import normalized_mutual_info_score

    from clust_bench.peers import plain_drse
    from clust_plugins.drse.refresh import PseudoLabels

    def check(labels: np.ndarray) -> Quality:
        return {"NMI": normalized_mutual_info_score(classes, labels)}

    context, latent = Context(requested_clusters=_K), np.empty(0)
    # The plain loop follows the paper, so ours does too.
    recipe = Config.preset("drse+", context.registry).options["drse"]
    options = context.build("encoder", "drse", **recipe)

    def train(pretrain_epochs: int, epochs: int) -> np.ndarray:
        nonlocal latent
        encoder = options.replace(pretrain_epochs=pretrain_epochs, epochs=epochs)
        latent = encoder.fit_transform(ImageArray(pixels), context)
        return encoder.trained_head()(latent).argmax(axis=1)

    # umap-learn compiles for a minute. A long training would not feel that, so it is not timed.
    has_peer = not (settings.quick or missing_modules(["umap"]))
    if has_peer:
        plain_drse.pseudo_labels(np.random.default_rng(0).random((4200, _K), np.float32), _K)
    train(0, 1)
    # DRSE+ pre-trains for four epochs to each refresh, and a last refresh follows the training.
    longer = (4, 0) if settings.quick else (24, 5)
    for name, schedule in (("DRSE", (0, 2)), ("DRSE+", longer)):
        case = f"{name} on USPS, {schedule[0]} + {schedule[1]} epochs"
        yield measure(case, "clust", partial(train, *schedule), check, budget=0)
        if has_peer:
            work = partial(plain_drse.fit_predict, pixels, _K, *schedule)
            yield measure(case, "torch + umap-learn", work, check, peer=True, budget=0)

    case = "one refresh of 9,298 vectors"
    for name, chosen in (("clust", "stages"), ("clust, chains", "chains")):
        labeller = PseudoLabels(
            torch.from_numpy(pixels), _K, options.replace(refresh=chosen), context
        )
        labeller.renew(latent, 0)
        yield measure(case, name, partial(labeller.renew, latent, 1), check)
    if has_peer:
        work = partial(plain_drse.pseudo_labels, latent, _K)
        yield measure(case, "umap-learn + scikit-learn", work, check, peer=True, budget=0)


def _sweac(settings: Settings) -> Iterator[Measurement]:
    """The paper's network on a GPU, else the small one. Time does not depend on the pixels."""
    from clust_bench.peers import plain_sweac

    context = Context(device=resolve_device("auto"), requested_clusters=_K)
    on_gpu = context.device == "cuda"
    preset, count = ("sweac", 25_600) if on_gpu else ("sweac-small", 512)
    options = Config.preset(preset, context.registry).options.get("sweac", {})
    encoder = context.build("encoder", "sweac", **options | {"epochs": 1 if settings.quick else 5})
    pixels = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    encoder.shape_ = pixels.shape[1:]

    def ours() -> float:
        encoder.train(pixels, context)
        return encoder.losses_[-1]

    def check(loss: float) -> None:
        require(math.isfinite(loss), "the loss is not finite")

    case = f"{preset}, {encoder.epochs} x {count:,} images, {context.device}"
    plain = partial(
        plain_sweac.train, pixels, _K, encoder, context.device, settings.threads * on_gpu
    )
    yield measure(case, "clust", ours, check)
    yield measure(case, "torch + DataLoader", plain, check, peer=True)
