"""The `pixels` encoder."""

from typing import Literal

import numpy as np
from PIL import Image

from clust import Context, Encoder, Images, option
from clust.linalg import unit_rows


class Pixels(Encoder):
    """Shrinks each picture by linear interpolation and lists its pixels.

    It suits aligned pictures such as digits, faces and objects on a turntable, not photographs.
    """

    accepts = ("images",)

    size: int = option(32, "Longer sides are shrunk to this", low=1, high=256)
    color: bool = option(False, "Keep red, green and blue instead of grey")
    lighting: Literal["keep", "global", "local"] = option(
        "keep", "Even out brightness and contrast over each picture, or around each pixel"
    )

    def fit_transform(self, items: Images, context: Context) -> np.ndarray:
        pictures = self._shrunk(items)
        self.sides_ = np.max([(1, 1), *(picture.size for picture in pictures)], axis=0).tolist()
        return self._rows(pictures)

    def transform(self, items: Images, context: Context) -> np.ndarray:
        return self._rows(self._shrunk(items))

    def _shrunk(self, items: Images) -> list[Image.Image]:
        def shrink(picture: Image.Image) -> Image.Image:
            sides = min(picture.width, self.size), min(picture.height, self.size)
            picture = picture if self.color else picture.convert("L")
            return picture.resize(sides, Image.Resampling.BILINEAR)

        return list(items.read(shrink, self.size))

    def _rows(self, pictures: list[Image.Image]) -> np.ndarray:
        width, height = self.sides_
        pixels = np.empty((len(pictures), height, width, 3 if self.color else 1), np.float32)
        for at, picture in enumerate(pictures):
            picture = picture.resize((width, height), Image.Resampling.BILINEAR)
            pixels[at] = np.atleast_3d(np.asarray(picture))
        pixels /= 255
        if self.lighting == "local":
            pixels = _local_contrast(pixels)
        rows = pixels.reshape(-1, np.prod(pixels.shape[1:]))
        if self.lighting == "keep":
            return rows
        return unit_rows(rows - rows.mean(axis=1, keepdims=True))


def _local_contrast(pixels: np.ndarray) -> np.ndarray:
    """Each pixel against its surroundings, in units of their spread."""
    from scipy.ndimage import gaussian_filter

    reach = max(pixels.shape[1:3]) / 8
    detail = pixels - gaussian_filter(pixels, reach, axes=(1, 2))
    return detail / (np.sqrt(gaussian_filter(detail**2, reach, axes=(1, 2))) + 0.01)
