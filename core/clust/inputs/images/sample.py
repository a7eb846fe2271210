"""The built-in sample: varied crops of eight photographs, which are credited beside them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from clust.inputs.dataset import Dataset
from clust.inputs.images.in_memory import ImageList

_PHOTOGRAPHS = sorted(Path(__file__).with_name("photographs").glob("*.jpg"))
_CROPS_EACH = 14
_SIDE = 224


def sample_dataset() -> Dataset:
    """The sample, in memory. Its true labels are the photographs that the crops come from."""
    names, crops = zip(*_crops(), strict=True)
    note = f"This is the built-in sample: {len(names)} crops of {len(_PHOTOGRAPHS)} photographs."
    truth = np.repeat(np.arange(len(_PHOTOGRAPHS)), _CROPS_EACH)
    subjects = [file.stem for file in _PHOTOGRAPHS]
    return Dataset(ImageList(crops, names), names, truth, subjects, notes=[note])


def write_sample(folder: str | Path) -> None:
    """Save the same pictures under the same names, in a subfolder per photograph."""
    for name, crop in _crops():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        crop.save(path, compress_level=1)


def _crops() -> Iterator[tuple[str, Image.Image]]:
    rng = np.random.default_rng(0)
    for file in _PHOTOGRAPHS:
        with Image.open(file) as stored:
            photograph = stored.convert("RGB")
        for number in range(_CROPS_EACH):
            yield f"{file.stem}/{number:02}.png", _random_crop(photograph, rng)


def _random_crop(photograph: Image.Image, rng: np.random.Generator) -> Image.Image:
    side = min(photograph.size) * rng.uniform(0.55, 0.9)
    stretch = math.sqrt(rng.uniform(0.85, 1.18))
    width, height = side * stretch, side / stretch
    left, top = rng.uniform(0, photograph.width - width), rng.uniform(0, photograph.height - height)
    box = (left, top, left + width, top + height)
    crop = photograph.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box)
    if rng.random() < 0.5:
        crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return ImageEnhance.Brightness(crop).enhance(rng.uniform(0.75, 1.25))
