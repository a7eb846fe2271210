"""Pictures as one array of bytes, for networks that train on them."""

from functools import partial

import numpy as np
from PIL import Image

from clust.inputs.images.items import Images

#: Pictures of one size, up to this side, are taken as they are.
LARGEST_KEPT_SIDE = 96
#: What any others are resized to.
USUAL_SIDE = 32


def read_pixels(images: Images, size: tuple[int, int] | None = None) -> np.ndarray:
    """The readable pictures as uint8 (N, H, W, 3), resized to `size`, a height and a width."""
    fallback = size or (USUAL_SIDE, USUAL_SIDE)
    pictures = list(images.read(partial(_reduced, fallback), max(LARGEST_KEPT_SIDE + 1, *fallback)))
    shapes = {picture.shape[:2] for picture in pictures}
    height, width = shapes.pop() if size is None and len(shapes) == 1 else fallback
    pixels = np.empty((len(pictures), height, width, 3), np.uint8)
    for row, picture in enumerate(pictures):
        fits = picture.shape == pixels.shape[1:]
        pixels[row] = picture if fits else _resized((height, width), Image.fromarray(picture))
    return pixels


def is_grey(pixels: np.ndarray) -> bool:
    return all(np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2))


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """(N, H, W, 3) as (N, H, W, 1)."""
    strip = Image.fromarray(pixels.reshape(-1, *pixels.shape[2:]))
    return np.array(strip.convert("L")).reshape(*pixels.shape[:3], 1)


def _reduced(size: tuple[int, int], picture: Image.Image) -> np.ndarray:
    is_small = max(picture.size) <= LARGEST_KEPT_SIDE
    return np.asarray(picture) if is_small else _resized(size, picture)


def _resized(size: tuple[int, int], picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize(size[::-1], Image.Resampling.BICUBIC))
