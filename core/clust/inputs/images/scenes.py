"""Finds one picture within another, whatever was done to its size, side or brightness."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageFilter

#: The side of a square with as many pixels as are compared. Smaller pictures show too little.
_SIDE = 48
LEAST_PIXELS = _SIDE**2
#: The sizes tried for a crop, as shares of the largest that fits.
_SHARES = 0.955 ** np.arange(13)
_LEAST_AREA = 0.3
#: The correlation of the detail in two views of one scene.
_ALIKE = 0.65


class Scene:
    def __init__(self, picture: Image.Image) -> None:
        self._is_tiny = picture.width * picture.height < LEAST_PIXELS
        self._grey = _resized(picture.convert("L"), 2 * _SIDE / _mean_side(picture))
        self._whole = _resized(self._grey, 0.5)
        self._detail = _detail(self._whole)

    def overlaps(self, other: Scene) -> bool:
        if self._is_tiny or other._is_tiny:
            return False
        return self.likeness(other) > _ALIKE or other.likeness(self) > _ALIKE

    def likeness(self, part: Scene) -> float:
        """The best correlation of `part`, or its mirror image, with a window of this one."""
        height, width = shape = self._detail.shape
        fitting = min(width / part._grey.width, height / part._grey.height)
        crops = [_resized(part._grey, fitting * share) for share in _SHARES]
        # A copy may also have been stretched.
        crops.append(part._grey.resize((width, height), Image.Resampling.BILINEAR))
        crops = [crop for crop in crops if crop.width * crop.height >= _LEAST_AREA * width * height]
        padded = np.zeros((len(crops), 2, *shape), np.float32)
        for pair, crop in zip(padded, crops, strict=True):
            detail = _detail(crop)
            pair[:, : crop.height, : crop.width] = detail, detail[:, ::-1]
        spectra = np.fft.rfft2(self._detail) * np.fft.rfft2(padded).conj()
        products = np.fft.irfft2(spectra, shape).max(axis=1)
        sums = np.pad(self._detail**2, ((1, 0), (1, 0))).cumsum(axis=0).cumsum(axis=1)
        best = 0.0
        for product, (detail, _), (across, down) in zip(
            products, padded, (crop.size for crop in crops), strict=True
        ):
            strips = sums[down:] - sums[:-down]
            energy = (strips[:, across:] - strips[:, :-across]) * np.sum(detail**2)
            # The floor keeps a few edges on a plain ground from making a match.
            spread = np.sqrt(np.maximum(energy, (0.1 * across * down) ** 2))
            best = max(best, float((product[: len(spread), : spread.shape[1]] / spread).max()))
        return best


def _mean_side(picture: Image.Image) -> float:
    return (picture.width * picture.height) ** 0.5


def _resized(picture: Image.Image, factor: float) -> Image.Image:
    size = max(1, round(picture.width * factor)), max(1, round(picture.height * factor))
    return picture.resize(size, Image.Resampling.BILINEAR)


def _detail(grey: Image.Image) -> np.ndarray:
    """From -1 to 1: whether each pixel is darker or lighter than those around it."""
    around = np.asarray(grey.filter(ImageFilter.BoxBlur(1.5)), np.float32)
    return np.tanh((np.asarray(grey, np.float32) - around) / 4)
