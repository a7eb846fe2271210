"""Small copies and digests of pictures, noted while the encoder reads them anyway."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from clust.api.items import Images
from clust.inputs.images.items import ImageFiles

#: The long side of a preview.
SIDE = 128
#: About 80 MB. Past this, decoding the few that are needed again costs little by comparison.
_MOST_KEPT = 20_000


class SeenFiles(ImageFiles):
    """Picture files that remember what they have read, as a camera's files are slow to decode."""

    def __init__(self, root: Path, names: Sequence[str]) -> None:
        super().__init__(root, names)
        self.previews: dict[str, bytes] = {}
        self.digests: dict[str, bytes] = {}

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        picture, name = super().open(row, min_side), self.names[row]
        is_sharp = min_side is None or min_side >= SIDE
        if is_sharp and name not in self.previews and len(self.previews) < _MOST_KEPT:
            self.previews[name] = _small_jpeg(picture)
        return picture

    def digest(self, row: int) -> bytes:
        self.digests[self.names[row]] = digest = super().digest(row)
        return digest

    def take(self, rows: np.ndarray) -> Self:
        part = super().take(rows)
        part.previews, part.digests = self.previews, self.digests
        return part


def preview(images: Images, row: int) -> bytes:
    """The picture as a small JPEG. May raise `UnreadableImageError`."""
    kept = images.previews if isinstance(images, SeenFiles) else {}
    name = images.names[row]
    if name not in kept:
        picture = images.open(row, SIDE)
        return kept.get(name) or _small_jpeg(picture)
    return kept[name]


def last_digest(images: Images, row: int) -> bytes:
    """The picture's digest when it was last read. May raise `UnreadableImageError`."""
    kept = images.digests if isinstance(images, SeenFiles) else {}
    return kept.get(images.names[row]) or images.digest(row)


def _small_jpeg(picture: Image.Image) -> bytes:
    if (factor := max(picture.size) / SIDE) > 1:
        size = max(1, round(picture.width / factor)), max(1, round(picture.height / factor))
        picture = picture.resize(size, Image.Resampling.BILINEAR, reducing_gap=1.5)
    # Pillow would carry a comment over from the original.
    picture.save(file := BytesIO(), "JPEG", quality=80, comment=b"")
    return file.getvalue()
