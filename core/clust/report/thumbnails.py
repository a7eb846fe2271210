"""The pictures on the page, within limits on time and size."""

from __future__ import annotations

import base64
from contextlib import suppress
from itertools import islice

import numpy as np

from clust.api.items import Images, UnreadableImageError
from clust.inputs.images.items import ImageFiles
from clust.inputs.images.previews import SeenFiles, preview
from clust.io.run import Run
from clust.io.source import is_unchanged
from clust.threads import map_ordered

_MOST_FEATURED, _MOST, _MOST_BYTES = 1500, 2500, 11_000_000
#: Besides the featured pictures, only a few small ones are decoded for the page's sake.
_MOST_EXTRA, _SMALL_FILE = 300, 200_000


def thumbnails(run: Run, images: Images, featured: list[int], shown: np.ndarray) -> dict[int, str]:
    """Base64 JPEGs by item: those `featured`, then any of `shown` that cost next to nothing."""
    rows = featured[:_MOST_FEATURED]
    others = np.random.default_rng(0).permutation(np.setdiff1d(shown, rows))[:_MOST].tolist()
    kept = images.previews if isinstance(images, SeenFiles) else {}
    at_hand = [row for row in others if images.names[row] in kept]
    small = (row for row in others if images.names[row] not in kept and _is_small(images, row))
    rows = [*rows, *at_hand, *islice(small, _MOST_EXTRA)][:_MOST]

    def encoded(row: int) -> str:
        with suppress(UnreadableImageError):
            if is_unchanged(run, images, row):
                return base64.b64encode(preview(images, row)).decode()
        return ""

    found, size = {}, 0
    for row, text in zip(rows, map_ordered(encoded, rows, ahead=32), strict=True):
        if (size := size + len(text)) > _MOST_BYTES:
            break
        if text:
            found[row] = text
    return found


def _is_small(images: Images, row: int) -> bool:
    try:
        return not isinstance(images, ImageFiles) or images.path(row).stat().st_size < _SMALL_FILE
    except OSError:
        return False
