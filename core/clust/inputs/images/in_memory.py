"""Pictures held in an array or in a list."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image

from clust.api.shelf import Shelf
from clust.errors import InputError
from clust.inputs.dataset import RowNumbers
from clust.inputs.images.decoding import deep_samples, from_memory
from clust.inputs.images.items import Images
from clust.inputs.images.scaled_items import ScaledImages
from clust.inputs.images.scales import Extent, Scale
from clust.inputs.images.scenes import LEAST_PIXELS
from clust.inputs.images.stored_samples import Origin, finish, samples_digest
from clust.linalg import spaced_rows
from clust.vectors.copies import Lookalikes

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
        kind = "float" if pixels.dtype.kind == "f" else pixels.dtype.name
        is_8_bit = kind == "uint8" and pixels.max() > 1
        #: The type of the samples, and the values that stand for black and white.
        self.scale: tuple[Any, ...] = kind, *((0, 255) if is_8_bit else _scale(self._pixels))

    def remember(self) -> Sequence[Any]:
        return self.scale

    def as_fitted(self, remembered: Any) -> Self:
        """On the scale of the fitted pictures, if of their type, so that none sways another."""
        other = copy.copy(self)
        if not isinstance(remembered, dict) and remembered[0] == self.scale[0]:
            other.scale = tuple(remembered)
        return other

    def with_shelf(self, shelf: Shelf) -> Self:
        """Nothing is quicker to look up than to derive again."""
        return self

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        pixels = self._8_bits(row)
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        picture = finish(picture, min_side)
        picture.info["origin"] = Origin(pixels[..., 0].size, is_lossless=True)
        return picture

    def digest(self, row: int) -> bytes:
        return samples_digest(self._8_bits(row)[None])

    def same(self, one: int, other: int) -> bool:
        return np.array_equal(self._pixels[self._rows[one]], self._pixels[self._rows[other]])

    def originals(self, lookalikes: Lookalikes) -> np.ndarray:
        """All have one size and none was saved with loss, so only equal samples count."""
        return lookalikes.confirmed(0, self.same, self.digest)

    def near_copies(self, lookalikes: Lookalikes, duplicate_of: np.ndarray) -> np.ndarray:
        if self._pixels[0, ..., 0].size < LEAST_PIXELS:
            return np.full(len(self), -1)
        return super().near_copies(lookalikes, duplicate_of)

    def take(self, rows: np.ndarray) -> Self:
        part = super().take(rows)
        part._rows = self._rows[rows]
        return part

    def joined(self, others: Self) -> Any:
        if (self.scale, self._pixels.shape[1:]) != (others.scale, others._pixels.shape[1:]):
            return _listed(self, others)
        both = copy.copy(self)
        both._pixels = np.concatenate([part._pixels[part._rows] for part in (self, others)])
        both._rows, both.names = np.arange(len(both._pixels)), RowNumbers(len(both._pixels))
        return both

    def _8_bits(self, row: int) -> np.ndarray:
        pixels = self._pixels[self._rows[row]]
        is_8_bit = self.scale == ("uint8", 0, 255)
        return pixels if is_8_bit else Scale(*self.scale[1:]).to_8_bits(pixels)


class ImageList(ScaledImages):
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

    def with_shelf(self, shelf: Shelf) -> Self:
        return self

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        return from_memory(self._pictures[row], min_side, self.scales())

    def digest(self, row: int) -> bytes:
        picture = self.open(row)
        return samples_digest(np.asarray(picture)[None]) + picture.info["origin"].unseen

    def extents(self) -> list[tuple[str, Extent]]:
        return [(one.like, one.extent) for one in map(deep_samples, self._pictures) if one]

    def take(self, rows: np.ndarray) -> Self:
        part = super().take(rows)
        part._pictures = [self._pictures[at] for at in np.arange(len(self))[rows].tolist()]
        return part

    def joined(self, others: Self) -> Any:
        return _listed(self, others)


def _listed(*parts: Images) -> ImageList:
    """Their pictures as they are seen, whatever their sizes and scales."""
    return ImageList([part.open(row) for part in parts for row in range(len(part))])


def _scale(pixels: np.ndarray) -> Scale:
    colour = pixels if pixels.shape[3] % 2 else pixels[..., :-1]
    rows = spaced_rows(colour, 2000)[:, :: -(-colour.shape[1] // 16)]
    rows = rows.reshape(-1, *rows.shape[2:])
    return Scale.around(*Extent.of(rows, (colour.min(), colour.max()))[:2])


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
