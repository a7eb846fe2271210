"""The pictures on the page. Where they would not all fit, they shrink."""

from __future__ import annotations

import base64
from contextlib import suppress
from io import BytesIO

import numpy as np

from clust.api.items import Items
from clust.errors import UnreadableItemError
from clust.io.cache_store import CachedShelf
from clust.io.run import Run
from clust.io.source import is_unchanged
from clust.threads import map_ordered

#: The bytes are those of the JPEGs, which base64 makes a third larger.
_MOST, _MOST_BYTES = 6000, 16_500_000
#: Of those, what each item on the page takes for its name and its other data.
_ITEM_BYTES = 110
#: The sides to fall back on, with the share of a preview's bytes that is left at each.
_SMALLER = {128: 0.38, 96: 0.26, 64: 0.16}


def thumbnails(run: Run, items: Items, featured: list[int], shown: np.ndarray) -> dict[int, str]:
    """Base64 JPEGs by item: those `featured`, then the rest of `shown`."""
    if not items.has_previews:
        return {}
    if run.items is None:
        # Only reading, as the run may have been made without the cache.
        items = items.with_shelf(CachedShelf(writes=False))
    others = np.random.default_rng(0).permutation(np.setdiff1d(shown, featured))
    rows = [*featured, *others[:_MOST].tolist()][:_MOST]

    def preview(row: int) -> bytes:
        with suppress(UnreadableItemError):
            if is_unchanged(run, items, row):
                return items.kept_preview(row)
        return b""

    previews = list(map_ordered(preview, rows, ahead=32))
    room = _MOST_BYTES - _ITEM_BYTES * len(shown)
    sides = _sides(np.array([len(jpeg) for jpeg in previews]), room)
    found, size = {}, 0
    shrunk = map_ordered(lambda pair: _shrunk(*pair), zip(previews, sides, strict=True), ahead=32)
    for row, jpeg in zip(rows, shrunk, strict=True):
        if (size := size + len(jpeg)) > 1.2 * room:
            break
        if jpeg:
            found[row] = base64.b64encode(jpeg).decode()
    return found


def _sides(sizes: np.ndarray, room: int) -> list[int | None]:
    """The first previews stay as they are, as many as leave the rest a side of `_SMALLER`."""
    total = int(sizes.sum())
    fitting = (side for side, share in _SMALLER.items() if share * total < 0.85 * room)
    side = next(fitting, min(_SMALLER))
    spare = max(room - _SMALLER[side] * total, 0.1 * room)
    whole = int(np.searchsorted(np.cumsum(sizes) * (1 - _SMALLER[side]), spare))
    return [None if at < whole else side for at in range(len(sizes))]


def _shrunk(jpeg: bytes, side: int | None) -> bytes:
    if not (jpeg and side):
        return jpeg
    from PIL import Image

    from clust.inputs.images.items import small_jpeg

    with Image.open(BytesIO(jpeg)) as picture:
        if max(picture.size) <= side:
            return jpeg
        picture.draft(None, (side * picture.width // max(picture.size) or 1, 1))
        # The standard code tables would be a quarter of so small a file.
        return small_jpeg(picture, side, optimize=True)
