"""Brings a picture to the squares of pixels that a network reads."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image

from clust.nn.transformer import Checkpoint

Framing = Literal["auto", "crop", "whole"]

PREPROCESSOR = "preprocessor_config.json"
#: Cameras take pictures of up to 3:2. Of a longer one, a central square would miss half.
_ORDINARY_RATIO = 1.55
#: Squeezed by more than this, a subject is no longer known, so a panorama is read in pieces.
_MOST_SQUEEZE, _MOST_PIECES = 3.2, 8


class Preparation(NamedTuple):
    """By default, that of networks trained on ImageNet."""

    side: int = 224
    #: The picture's short side before its central square is cut out. None squeezes it whole.
    short_side: int | None = 256
    resample: int = Image.Resampling.BICUBIC.value
    #: Of each colour, on a scale of 0 to 255.
    mean: tuple[float, ...] = (123.675, 116.28, 103.53)
    std: tuple[float, ...] = (58.395, 57.12, 57.375)

    def as_saved_in(self, source: Checkpoint) -> "Preparation":
        """With whatever the folder's image processor does differently."""
        saved = {k: v for k, v in source.settings(PREPROCESSOR).items() if v is not None}
        with source.reading(PREPROCESSOR):
            side, short_side = self._sides(saved)
            white = 1 / saved.get("rescale_factor", 1 / 255) if saved.get("do_rescale", True) else 1
            mean = saved.get("image_mean", np.divide(self.mean, 255))
            std = saved.get("image_std", np.divide(self.std, 255))
            pair = (mean, std) if saved.get("do_normalize", True) else (0, 1)
            mean, std = (tuple((np.full(3, one, float) * white).round(6).tolist()) for one in pair)
            resample = Image.Resampling(saved.get("resample", self.resample)).value
        return Preparation(side, short_side, resample, mean, std)

    def _sides(self, saved: dict[str, Any]) -> tuple[int, int | None]:
        size = _side(saved.get("size", self.short_side or self.side))
        if "crop_pct" in saved:
            return size, int(size / saved["crop_pct"]) if size < 384 else None
        if not saved.get("do_center_crop", self.short_side is not None):
            return size, None
        side = _side(saved.get("crop_size", self.side))
        return side, max(size, side)

    def squares(self, picture: Image.Image, framing: Framing, *, exact: bool = False) -> np.ndarray:
        """uint8, shaped (pieces, side, side, 3). Only a very long picture has several pieces."""
        ratio, side = max(picture.size) / min(picture.size), self.side
        if framing == "crop" or (
            framing == "auto" and self.short_side and ratio <= _ORDINARY_RATIO
        ):
            return self._central_square(picture, exact)[None]
        count = min(math.ceil(ratio / _MOST_SQUEEZE), _MOST_PIECES)
        is_wide = picture.width > picture.height
        size = (count * side, side) if is_wide else (side, count * side)
        strip = np.asarray(picture.resize(size, self.resample))
        return np.stack(np.split(strip, count, axis=int(is_wide)))

    def _central_square(self, picture: Image.Image, exact: bool) -> np.ndarray:
        """Scaling only the part that is kept is faster than the `exact` way, and rounds apart."""
        side, short_side = self.side, self.short_side or self.side
        width, height = (short_side * length // min(picture.size) for length in picture.size)
        left, top = (width - side) // 2, (height - side) // 2
        # A sliver, scaled whole, could fill the memory.
        if exact and max(width, height) <= 200 * short_side:
            scaled = picture.resize((width, height), self.resample)
            return np.asarray(scaled.crop((left, top, left + side, top + side)))
        box = (
            left * picture.width / width,
            top * picture.height / height,
            (left + side) * picture.width / width,
            (top + side) * picture.height / height,
        )
        return np.asarray(picture.resize((side, side), self.resample, box))


def _side(size: int | dict[str, int | None]) -> int:
    sides = {side for side in size.values() if side} if isinstance(size, dict) else {size}
    if len(sides) != 1:
        raise ValueError(f"the size {size} is not that of a square")
    return int(sides.pop())
