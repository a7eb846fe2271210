"""What all pictures have in common. Importing this does not load Pillow."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from clust.api.context import Context
from clust.api.groups import Groups
from clust.api.items import LazyItems
from clust.vectors.copies import Lookalikes

if TYPE_CHECKING:
    from PIL.Image import Image

#: The long side of a preview.
PREVIEW_SIDE = 256


class Images(LazyItems):
    """Pictures that are decoded only when read. Each comes upright, as 8-bit RGB."""

    kind = "images"
    noun = "image"
    exported_as = ".png"
    copy_distance = 0.3
    takes_words = True

    @abstractmethod
    def open(self, row: int, min_side: int | None = None) -> Image:
        """Decode one picture, perhaps reduced, but never to a short side under `min_side`."""

    def glimpse(self, row: int) -> Image:
        return self.open(row, 96)

    def preview(self, row: int) -> bytes:
        return small_jpeg(self.open(row, PREVIEW_SIDE))

    def name_groups(self, groups: Groups, context: Context) -> Sequence[str | None] | None:
        from clust.inputs.images.naming import name_pictures

        return name_pictures(self, groups, context, matcher="siglip")

    def picture(self, row: int, side: int) -> bytes:
        # `open` takes the short side, which in most photos is two thirds of the long one.
        return small_jpeg(self.open(row, side * 2 // 3), side, quality=90)

    def export_one(self, row: int, path: Path) -> None:
        self.open(row).save(path, compress_level=1)

    def stored_size(self, row: int) -> int:
        """The bytes of its file, if it has one."""
        return 0

    def is_page(self, row: int) -> bool:
        """Whether its file holds other items too."""
        return False

    def originals(self, lookalikes: Lookalikes) -> np.ndarray:
        from clust.inputs.images.same_picture import Comparison

        pictures = Comparison(self)
        return lookalikes.confirmed(self.copy_distance, pictures.same, self.digest, pictures.merit)

    def near_copies(self, lookalikes: Lookalikes, duplicate_of: np.ndarray) -> np.ndarray:
        from clust.inputs.images.same_picture import Comparison

        pictures = Comparison(self)
        return lookalikes.edited(duplicate_of, pictures.same_scene, pictures.merit)


def small_jpeg(picture: Image, side: int = PREVIEW_SIDE, **options: int) -> bytes:
    from PIL.Image import Resampling

    if (factor := max(picture.size) / side) > 1:
        size = max(1, round(picture.width / factor)), max(1, round(picture.height / factor))
        picture = picture.resize(size, Resampling.BILINEAR, reducing_gap=1.5)
    # Pillow would carry a comment over from the original.
    picture.save(file := BytesIO(), "JPEG", comment=b"", **{"quality": 75, **options})
    return file.getvalue()
