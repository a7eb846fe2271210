"""Tells a resized or re-saved copy of a picture from a similar picture, by their pixels."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from PIL import Image

from clust.errors import UnreadableItemError

_COARSE_SIDE, _FINE_SIDE = 32, 512
#: The largest differences that saving and resizing leave, in levels of 255.
_COARSE_GREY, _COARSE_COLOR, _FINE_GREY = 11, 24, 32
#: The same for the edges, as a share of their strength, which tells faint pictures apart.
_EDGES = 0.16


class SamePicture:
    """Compares tiny copies first, and decodes again only for the pairs that pass."""

    def __init__(
        self,
        digest: Callable[[int], bytes],
        glimpse: Callable[[int], Image.Image],
        decode: Callable[[int, int], Image.Image],
    ) -> None:
        self._digest, self._glimpse, self._decode = digest, glimpse, decode
        self._coarse: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, one: int, other: int) -> bool:
        try:
            if self._digest(one) == self._digest(other):
                return True
            return self._agree_coarsely(one, other) and self._agree_finely(one, other)
        except UnreadableItemError:
            return False

    def _agree_coarsely(self, one: int, other: int) -> bool:
        (grey, color), (other_grey, other_color) = self._tiny(one), self._tiny(other)
        change = grey - other_grey
        if np.abs(change).max() > _COARSE_GREY or np.abs(color - other_color).max() > _COARSE_COLOR:
            return False
        # Rounding alone leaves edges of about one level.
        return _edges(change) <= _EDGES * _edges(grey + other_grey) / 2 + 0.5

    def _agree_finely(self, one: int, other: int) -> bool:
        """Catches two forms that differ in one figure."""
        pictures = [self._decode(row, 2 * _FINE_SIDE).convert("L") for row in (one, other)]
        # At half the smaller one's size, its artefacts have averaged out.
        side = min(_FINE_SIDE, max(1, min(*pictures[0].size, *pictures[1].size) // 2))
        first, second = (_pixels(picture, side) for picture in pictures)
        return bool(np.abs(first - second).max() <= _FINE_GREY)

    def _tiny(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        if row not in self._coarse:
            picture = self._glimpse(row)
            # JPEG keeps colour at a lower resolution than brightness.
            color = _pixels(picture, _COARSE_SIDE // 2)
            self._coarse[row] = _pixels(picture.convert("L"), _COARSE_SIDE), color
        return self._coarse[row]


def _pixels(picture: Image.Image, side: int) -> np.ndarray:
    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR), np.int16)


def _edges(grey: np.ndarray) -> float:
    steps = np.concatenate([np.diff(grey, axis=0), np.diff(grey, axis=1).T], dtype=np.float32)
    return float(np.sqrt(np.mean(steps**2)))
