"""SwEAC as one would first write it: Pillow crops in a DataLoader, and an eager loop.

The layers and the head's loss are clust's own, so the comparison is of everything around them.
"""

import math
import random

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn
from torch.utils.data import DataLoader, Dataset

from clust.nn.precision import mixed_precision
from clust_plugins.sweac.encoder import Sweac
from clust_plugins.sweac.losses import information, logit_penalty
from clust_plugins.sweac.network import Backbone, cluster_head


class _Views(Dataset[list[Tensor]]):
    def __init__(self, pixels: np.ndarray, options: Sweac) -> None:
        self.pixels, side = pixels, pixels.shape[1]
        large = round(options.large_scale * side), options.large_area, 1.0
        small = round(options.small_scale * side), options.small_area, 5 * options.small_area
        self.kinds = [large] * options.large_views + [small] * options.small_views

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, row: int) -> list[Tensor]:
        return [_view(Image.fromarray(self.pixels[row]), *kind) for kind in self.kinds]


def _view(picture: Image.Image, side: int, least: float, most: float) -> Tensor:
    area, ratio = random.uniform(least, most), (4 / 3) ** random.uniform(-1, 1)
    width, height = (picture.width * min(1, math.sqrt(area * r)) for r in (ratio, 1 / ratio))
    left, top = (random.uniform(0, picture.width - length) for length in (width, height))
    box = left, top, left + width, top + height
    picture = picture.resize((side, side), Image.Resampling.BILINEAR, box)
    if random.random() < 0.5:
        picture = ImageOps.mirror(picture)
    if random.random() < 0.8:
        for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            picture = change(picture).enhance(random.uniform(0.6, 1.4))
        hsv = np.array(picture.convert("HSV"))
        hsv[..., 0] += random.randint(-25, 25) % 256
        picture = Image.frombytes("HSV", picture.size, hsv.tobytes()).convert("RGB")
    if random.random() < 0.25:
        picture = picture.convert("L").convert("RGB")
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255


@torch.no_grad()
def _codes(scores: Tensor) -> Tensor:
    codes = (scores / 0.05).exp()
    for _ in range(3):
        codes = functional.normalize(functional.normalize(codes, p=1, dim=0), p=1, dim=1)
    return codes


def train(pixels: np.ndarray, n_clusters: int, options: Sweac, device: str, workers: int) -> float:
    """Train on colour squares (N, S, S, 3), and return the last loss."""
    backbone = Backbone(pixels.shape[1], 3, options.width, options.blocks, options.groups)
    head = cluster_head(width := backbone.width, options.head_width, n_clusters)
    projector = nn.Sequential(nn.Linear(width, width), nn.Linear(width, options.projection))
    prototypes = nn.Linear(options.projection, options.n_prototypes, bias=False)
    whole = nn.ModuleList([backbone, head, projector, prototypes]).to(device)
    optimizer = torch.optim.Adam(whole.parameters(), options.learning_rate, (0.8, 0.999))
    batches = DataLoader(
        _Views(pixels, options),
        options.batch_size,
        shuffle=True,
        drop_last=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context="spawn" if workers else None,
        pin_memory=device == "cuda",
    )
    for _ in range(options.epochs):
        for views in batches:
            prototypes.weight.data = functional.normalize(prototypes.weight.data)
            with mixed_precision(device, "fast"):
                features = [backbone(view.to(device, non_blocking=True)) for view in views]
                scores = [prototypes(functional.normalize(projector(h))).float() for h in features]
                logits = torch.stack([head(h.detach()) for h in features]).float()
            swaps = [
                functional.cross_entropy(scores[other] / 0.1, codes)
                for large, codes in enumerate(map(_codes, scores[: options.large_views]))
                for other in set(range(len(views))) - {large}
            ]
            shares = (torch.stack(scores).detach() / 0.1).softmax(dim=2)
            loss = (
                torch.stack(swaps).mean() + information(logits, shares, 4) + logit_penalty(logits)
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    clean = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(options.batch_size)[:50]
    update_bn((batch.to(device) / 255 for batch in clean), nn.Sequential(backbone, head))
    return loss.item()
