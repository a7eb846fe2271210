"""Pictures held in an array or in a list."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image

from clust.errors import InputError
from clust.inputs.dataset import RowNumbers
from clust.inputs.images.decoding import finish, from_memory, to_8_bits, value_range
from clust.inputs.images.items import Images
from clust.linalg import spaced_rows

#: Likeliest first, for pictures so small that either axis could hold the channels.
_CHANNELS = (3, 1, 4, 2)


class ImageArray(Images):
    """Finite pixels shaped (N, H, W), (N, H, W, C) or (N, C, H, W), with 1 to 4 channels.

    One scale serves the whole array, so that a dark picture stays darker than a bright one.
    """

    def __init__(self, pixels: np.ndarray, names: Sequence[str] | None = None) -> None:
        super().__init__(RowNumbers(len(pixels)) if names is None else names)
        self._pixels = _channels_last(pixels)
        self._rows = np.arange(len(pixels))
        self._extremes = low, high = float(pixels.min()), float(pixels.max())
        kind = "float" if pixels.dtype.kind == "f" else pixels.dtype.name
        is_8_bit = kind == "uint8" and high > 1
        #: The type of the samples, and the values that stand for black and white.
        self.scale: tuple[Any, ...] = kind, *((0, 255) if is_8_bit else value_range(low, high))

    def remember(self) -> Sequence[Any]:
        return self.scale

    def as_fitted(self, remembered: Sequence[Any]) -> Self:
        """On the scale of the fitted pictures, if of their type, so that none sways another."""
        other = copy.copy(self)
        other.scale = tuple(remembered) if remembered[0] == self.scale[0] else self.scale
        return other

    def check(self) -> None:
        """Raise `InputError` if a far-off value leaves all others the same shade."""
        values = np.unique(spaced_rows(spaced_rows(self._pixels, 64).reshape(-1), 100_000))
        (low, high), (_, black, white) = np.quantile(values.astype(float), [0.05, 0.95]), self.scale
        wild = max(self._extremes, key=lambda value: abs(value - low))
        if len(values) > 20 and 64 * (high - low) < min(white - black, abs(wild - low)):
            raise InputError(
                f"Most pixels lie between {low:g} and {high:g}, and beside the value {wild:g} they "
                "would all look alike. Replace or clip such values, as with numpy.clip."
            )

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        pixels = self._8_bits(row)
        return finish(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), min_side)

    def digest(self, row: int) -> bytes:
        return _pixel_digest(self._8_bits(row))

    def take(self, rows: np.ndarray) -> Self:
        part = super().take(rows)
        part._rows = self._rows[rows]
        return part

    def _8_bits(self, row: int) -> np.ndarray:
        pixels = self._pixels[self._rows[row]]
        return pixels if self.scale == ("uint8", 0, 255) else to_8_bits(pixels, *self.scale[1:])


class ImageList(Images):
    """Pillow's pictures, of any sizes and modes."""

    def __init__(self, pictures: Sequence[Image.Image], names: Sequence[str] | None = None) -> None:
        super().__init__(RowNumbers(len(pictures)) if names is None else names)
        self._pictures = pictures
        # Now, because Pillow's lazy loading is not safe in threads.
        for row, picture in enumerate(pictures):
            try:
                picture.load()
            except Exception as error:
                raise InputError(
                    f"Picture {row} of the list is damaged, or its file is closed. Pass its path."
                ) from error

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        return from_memory(self._pictures[row], min_side)

    def digest(self, row: int) -> bytes:
        return _pixel_digest(np.asarray(self.open(row)))

    def take(self, rows: np.ndarray) -> Self:
        part = super().take(rows)
        part._pictures = [self._pictures[at] for at in np.arange(len(self))[rows].tolist()]
        return part


def _pixel_digest(pixels: np.ndarray) -> bytes:
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()


def _channels_last(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3:
        return pixels[..., None]
    for count in _CHANNELS:
        if pixels.shape[3] == count:
            return pixels
        if pixels.shape[1] == count:
            return np.moveaxis(pixels, 1, 3)
    raise InputError(
        f"A 4-D array holds images, as (N, H, W, C) or (N, C, H, W) with 1 to 4 channels; "
        f"this one has the shape {pixels.shape}."
    )
