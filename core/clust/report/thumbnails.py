"""The pictures on the page, within limits on time and size."""

from __future__ import annotations

import base64
from contextlib import suppress

import numpy as np

from clust.api.items import Items
from clust.errors import UnreadableItemError
from clust.io.run import Run
from clust.io.source import is_unchanged
from clust.threads import map_ordered

_MOST_FEATURED, _MOST, _MOST_BYTES = 1500, 2500, 11_000_000


def thumbnails(run: Run, items: Items, featured: list[int], shown: np.ndarray) -> dict[int, str]:
    """Base64 JPEGs by item: those `featured`, then any of `shown` that cost next to nothing."""
    rows = featured[:_MOST_FEATURED]
    others = np.random.default_rng(0).permutation(np.setdiff1d(shown, rows))[:_MOST].tolist()
    rows = [*rows, *filter(items.has_quick_preview, others)][:_MOST]

    def encoded(row: int) -> str:
        with suppress(UnreadableItemError):
            if (jpeg := items.preview(row)) and is_unchanged(run, items, row):
                return base64.b64encode(jpeg).decode()
        return ""

    found, size = {}, 0
    for row, text in zip(rows, map_ordered(encoded, rows, ahead=32), strict=True):
        if (size := size + len(text)) > _MOST_BYTES:
            break
        if text:
            found[row] = text
    return found
