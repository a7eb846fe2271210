"""Tells a resized or re-saved copy of a picture from a similar picture, by their pixels."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np
from PIL import Image

from clust.api.shelf import Shelf
from clust.errors import UnreadableItemError
from clust.inputs.images.scenes import Scene

_COARSE_SIDE, _FINE_SIDE = 32, 512
#: The largest differences that saving and resizing leave, in levels of 255.
_COARSE_GREY, _COARSE_COLOR, _FINE_GREY = 11, 24, 32
#: The same for the edges, as a share of their strength, which tells faint pictures apart.
_EDGES = 0.16
#: The deviation, in levels, below which those differences could hide a whole subject.
_FAINT = 4


class Pictures(Protocol):
    """The part of `Images` that is needed here."""

    shelf: Shelf

    def digest(self, row: int) -> bytes: ...
    def open(self, row: int, min_side: int | None = None) -> Image.Image: ...
    def glimpse(self, row: int) -> Image.Image: ...
    def stored_size(self, row: int) -> int: ...
    def is_page(self, row: int) -> bool: ...


class Comparison:
    """Looks at previews first, and decodes again only for the pairs that pass.

    What needed decoding stays on the items' shelf.
    """

    def __init__(self, images: Pictures) -> None:
        self._images = images
        self._tiny = cache(self._shrunk)
        self._scene = lru_cache(256)(lambda row: Scene(images.glimpse(row)))

    def same(self, one: int, other: int) -> bool:
        """Whether either could be deleted with nothing lost but size and quality."""
        images = self._images
        try:
            if images.digest(one) == images.digest(other):
                return True
            # A stack is not whole without its blank or repeated pages.
            if images.is_page(one) or images.is_page(other):
                return False
            return self._agree_coarsely(one, other) and self._kept(self._agree_finely, one, other)
        except UnreadableItemError:
            return False

    def same_scene(self, one: int, other: int) -> bool:
        """Whether one is the other cropped, mirrored or retouched."""
        try:
            is_slice = self._images.is_page(one) and self._images.is_page(other)
            return not is_slice and self._kept(self._overlap, one, other)
        except UnreadableItemError:
            return False

    def merit(self, row: int) -> tuple[int, ...]:
        """Higher for the better of two copies."""
        try:
            return tuple(self._kept(self._merit, row))
        except UnreadableItemError:
            return ()

    def _kept(self, find: Callable[..., Any], *rows: int) -> Any:
        key = b" ".join([find.__name__.encode(), *sorted(map(self._images.digest, rows))])
        return json.loads(self._images.shelf.keep(key, lambda: json.dumps(find(*rows)).encode()))

    def _merit(self, row: int) -> tuple[int, ...]:
        origin = self._images.open(row, _COARSE_SIDE).info["origin"]
        size = 0 if origin.is_lossless else self._images.stored_size(row)
        return origin.pixels, origin.names_camera, origin.is_deep, origin.is_lossless, size

    def _overlap(self, one: int, other: int) -> bool:
        return self._scene(one).overlaps(self._scene(other))

    def _agree_coarsely(self, one: int, other: int) -> bool:
        (grey, color), (other_grey, other_color) = self._tiny(one), self._tiny(other)
        change = grey - other_grey
        if np.abs(change).max() > _COARSE_GREY or np.abs(color - other_color).max() > _COARSE_COLOR:
            return False
        # Rounding alone leaves edges of about one level.
        return _edges(change) <= _EDGES * _edges(grey + other_grey) / 2 + 0.5

    def _agree_finely(self, one: int, other: int) -> bool:
        """Catches two forms that differ in one figure."""
        pictures = [self._images.open(row, 2 * _FINE_SIDE) for row in (one, other)]
        first, second = (picture.info["origin"] for picture in pictures)
        if first.is_animated or second.is_animated:
            return False
        # Where saving lost nothing, or noise is all there is, any difference is the pictures' own.
        is_exact = first.pixels == second.pixels and first.is_lossless and second.is_lossless
        if is_exact or self._tiny(one)[0].std() < _FAINT:
            return self._are_equal(one, other)
        # At half the smaller one's size, its artefacts have averaged out.
        side = min(_FINE_SIDE, max(1, min(*pictures[0].size, *pictures[1].size) // 2))
        grey, other_grey = (_pixels(picture.convert("L"), side) for picture in pictures)
        return bool(np.abs(grey - other_grey).max() <= _FINE_GREY)

    def _are_equal(self, one: int, other: int) -> bool:
        first, second = self._images.open(one), self._images.open(other)
        unseen = {picture.info["origin"].unseen for picture in (first, second)} - {b""}
        return len(unseen) < 2 and np.array_equal(np.asarray(first), np.asarray(second))

    def _shrunk(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        picture = self._images.glimpse(row)
        # JPEG keeps colour at a lower resolution than brightness.
        return _pixels(picture.convert("L"), _COARSE_SIDE), _pixels(picture, _COARSE_SIDE // 2)


def _pixels(picture: Image.Image, side: int) -> np.ndarray:
    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR), np.int16)


def _edges(grey: np.ndarray) -> float:
    steps = np.concatenate([np.diff(grey, axis=0), np.diff(grey, axis=1).T], dtype=np.float32)
    return float(np.sqrt(np.mean(steps**2)))
