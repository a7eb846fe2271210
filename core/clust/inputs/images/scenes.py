"""Finds one picture within another, whatever was done to its size, side or brightness."""

from __future__ import annotations

from itertools import product

import numpy as np
from PIL import Image, ImageFilter

#: The side of a square with as many pixels as are compared. Smaller pictures show too little.
_SIDE = 48
LEAST_PIXELS = _SIDE**2
#: The sizes tried for a crop, as shares of the largest that fits.
_STEP = 0.955
_SHARES = _STEP ** np.arange(13)
_LEAST_AREA = 0.3
#: The correlation of the detail in two views of one scene, and that which earns a closer look.
_ALIKE, _PROMISING = 0.7, 0.4


class Scene:
    def __init__(self, picture: Image.Image) -> None:
        is_sliver = max(picture.size) > 20 * min(picture.size)
        self._is_tiny = is_sliver or picture.width * picture.height < LEAST_PIXELS
        self._grey = _resized(picture.convert("L"), 2 * _SIDE / _mean_side(picture))
        self._detail = _detail(_resized(self._grey, 0.5))

    def overlaps(self, other: Scene) -> bool:
        if self._is_tiny or other._is_tiny:
            return False
        return self.likeness(other) > _ALIKE or other.likeness(self) > _ALIKE

    def likeness(self, part: Scene) -> float:
        """The best correlation of `part`, or its mirror image, with a window of this one."""
        height, width = self._detail.shape
        fitting = min(width / part._grey.width, height / part._grey.height)
        sizes = [np.multiply(part._grey.size, fitting * share) for share in _SHARES]
        sizes = [size for size in sizes if size.prod() >= _LEAST_AREA * width * height]
        # A copy may also have been stretched.
        sizes.append(np.array([width, height], float))
        found = self._correlations([part._scaled(size) for size in sizes])
        if not _PROMISING < found.max() <= _ALIKE:
            return float(found.max())
        # Fine texture needs the size and the place to within half a pixel.
        near = [sizes[found.argmax()] * _STEP**turn for turn in (-0.5, 0, 0.5)]
        near = [size for size in near if (size <= (width + 0.01, height + 0.01)).all()]
        crops = [part._scaled(size, at) for size in near for at in product((0, 0.5), repeat=2)]
        return float(self._correlations(crops).max())

    def _scaled(self, size: np.ndarray, start: tuple[float, ...] = (0, 0)) -> np.ndarray:
        """The detail of the whole pixels from `start` on, when it is scaled to `size`."""
        size, full = np.maximum(size, 2), np.array(self._grey.size)
        width, height = whole = (size - start + 1e-6).astype(int)
        box = *(start * full / size), *np.minimum((start + whole) * full / size, full)
        return _detail(self._grey.resize((width, height), Image.Resampling.BILINEAR, box))

    def _correlations(self, crops: list[np.ndarray]) -> np.ndarray:
        """For each, the highest over all places and both sides."""
        shape = self._detail.shape
        padded = np.zeros((len(crops), 2, *shape), np.float32)
        for pair, crop in zip(padded, crops, strict=True):
            pair[:, : crop.shape[0], : crop.shape[1]] = crop, crop[:, ::-1]
        spectra = np.fft.rfft2(self._detail) * np.fft.rfft2(padded).conj()
        sums = np.pad(self._detail**2, ((1, 0), (1, 0))).cumsum(axis=0).cumsum(axis=1)
        found = []
        for products, crop in zip(np.fft.irfft2(spectra, shape).max(axis=1), crops, strict=True):
            down, across = crop.shape
            strips = sums[down:] - sums[:-down]
            energy = (strips[:, across:] - strips[:, :-across]) * np.sum(crop**2)
            # The floor keeps a few edges on a plain ground from making a match.
            spread = np.sqrt(np.maximum(energy, (0.1 * crop.size) ** 2))
            found.append((products[: len(spread), : spread.shape[1]] / spread).max())
        return np.array(found)


def _mean_side(picture: Image.Image) -> float:
    return (picture.width * picture.height) ** 0.5


def _resized(picture: Image.Image, factor: float) -> Image.Image:
    size = max(1, round(picture.width * factor)), max(1, round(picture.height * factor))
    return picture.resize(size, Image.Resampling.BILINEAR)


def _detail(grey: Image.Image) -> np.ndarray:
    """From -1 to 1: whether each pixel is darker or lighter than those around it."""
    around = np.asarray(grey.filter(ImageFilter.BoxBlur(1.5)), np.float32)
    return np.tanh((np.asarray(grey, np.float32) - around) / 4)
