"""Stored samples of any depth, and how they become an 8-bit RGB picture."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from clust.errors import UnreadableItemError
from clust.inputs.images.scales import Extent, Scale

#: Above the 200 megapixels of the largest phone cameras.
MAX_PIXELS = 250_000_000
#: Above a 150-megapixel camera back at 16 bits.
MAX_BYTES = 1_000_000_000
_BLOCK_VALUES = 1 << 20

#: By `Samples.like`. With None, each picture is scaled by the bits that it uses, as in format 1.
Scales = Mapping[str, Scale] | None


class Origin(NamedTuple):
    """What a decoded picture came from. It is in the picture's ``info["origin"]``."""

    pixels: int
    is_lossless: bool
    is_animated: bool = False
    names_camera: bool = False
    is_deep: bool = False
    #: If it was decoded at full size: a hash of samples that 8-bit RGB cannot tell apart.
    unseen: bytes = b""


@dataclass(frozen=True, eq=False)
class Samples:
    #: All that is stored, shaped (H, W, bands).
    bands: np.ndarray
    #: Those that are shown, shaped (H, W, 1 or 3).
    colour: np.ndarray
    alpha: np.ndarray | None = None
    is_premultiplied: bool = False
    zero_is_white: bool = False
    is_lossless: bool = True
    #: What made the file, if it says.
    instrument: str = ""

    @classmethod
    def of(cls, bands: np.ndarray) -> Samples:
        """Of 1 to 4 channels. An even number ends in alpha."""
        bands = np.atleast_3d(bands)
        if bands.shape[2] % 2:
            return cls(bands, bands)
        return cls(bands, bands[..., :-1], bands[..., -1])

    @property
    def is_deep(self) -> bool:
        return self.bands.dtype != np.uint8

    @property
    def like(self) -> str:
        """Equal for pictures that share a scale."""
        return f"{self.bands.dtype.name} x {self.colour.shape[2]} {self.instrument}".strip()

    @cached_property
    def extent(self) -> Extent:
        return Extent.of(self.colour)

    def picture(self, min_side: int | None, scales: Scales) -> Image.Image:
        """What `finish` gives, made in strips: a large file needs little beyond its samples."""
        height, width, _ = self.colour.shape
        scale, factor = self._scale(scales), _reduction(min(width, height), min_side)
        opaque = None if self.alpha is None else Scale.of_bits(0, np.fmax.reduce(self.alpha, None))
        picture = Image.new("RGB", (-(-width // factor), -(-height // factor)))
        step = factor * max(1, _BLOCK_VALUES // (factor * self.colour[0].size))
        for top in range(0, height, step):
            strip = self._strip(slice(top, top + step), scale, opaque)
            picture.paste(strip.reduce(factor), (0, top // factor))
        is_shown_whole = not self.is_deep and self.bands.shape[2] == self.colour.shape[2]
        unseen = b"" if min_side or is_shown_whole else samples_digest(self.bands)
        origin = Origin(width * height, self.is_lossless, is_deep=self.is_deep, unseen=unseen)
        picture.info["origin"] = origin
        return picture

    def _scale(self, scales: Scales) -> Scale | None:
        if not self.is_deep:
            return None
        if scales is None:
            shown = np.isfinite(self.colour)
            if self.alpha is not None:
                shown &= self.alpha[..., None] > 0
            ends = (end(self.colour, where=shown, initial=0) for end in (np.min, np.max))
            return Scale.of_bits(*ends)
        shared = scales.get(self.like) or Scale.shared([self.extent])
        return shared.suited_to(self.extent)

    def _strip(self, rows: slice, scale: Scale | None, opaque: Scale | None) -> Image.Image:
        levels = scale.to_8_bits(self.colour[rows]) if scale else self.colour[rows]
        if self.zero_is_white:
            levels = 255 - levels
        if self.alpha is not None and opaque:
            opacity = opaque.to_8_bits(self.alpha[rows]) if scale else self.alpha[rows]
            if self.is_premultiplied:
                levels = np.minimum(levels, opacity[..., None]) + (255 - opacity[..., None])
            else:
                levels = np.dstack([levels, opacity])
        return finish(Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels), None)


def finish(picture: Image.Image, min_side: int | None) -> Image.Image:
    """An 8-bit picture as RGB on white, reduced if it is far larger than `min_side`."""
    if picture.has_transparency_data:
        layer = picture.convert("RGBA")
        picture = Image.new("RGB", layer.size, "white")
        picture.paste(layer, mask=layer)
    elif picture.mode not in ("L", "RGB"):
        picture = picture.convert("RGB")
    if (factor := _reduction(min(picture.size), min_side)) > 1:
        picture = picture.reduce(factor)
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def check_size(width: int, height: int, bytes_each: int = 4) -> None:
    if width * height > MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
    elif width * height * bytes_each > MAX_BYTES:
        limit = f"{MAX_BYTES // 10**9} GB, at {bytes_each} bytes each"
    else:
        return
    raise UnreadableItemError(f"{width} x {height} pixels is over the limit of {limit}")


def samples_digest(samples: np.ndarray) -> bytes:
    digest = hashlib.sha256(f"{samples.shape} {samples.dtype.name}".encode())
    for row in samples:
        digest.update(row.tobytes())
    return digest.digest()


def _reduction(short_side: int, min_side: int | None) -> int:
    # Stopping at twice the size leaves the caller's better filter room to remove aliasing.
    return max(1, short_side // (2 * min_side)) if min_side else 1
