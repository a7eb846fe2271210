"""Pictures in files."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from PIL import Image

from clust.api.items import Files, file_digest, open_regular
from clust.errors import UnreadableItemError
from clust.inputs.images import decoding
from clust.inputs.images.decoding import SIGNATURE_BYTES
from clust.inputs.images.items import PREVIEW_SIDE, small_jpeg
from clust.inputs.images.scaled_items import ScaledImages
from clust.inputs.images.scales import Extent
from clust.inputs.images.stored_samples import Samples
from clust.threads import map_ordered

if TYPE_CHECKING:
    from clust.inputs.images.tiff import Page

# Camera raw files begin like TIFF, but decode to a thumbnail or to sensor noise.
_UNSUPPORTED_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"),
    *(".dcm", ".exr", ".ico", ".jp2", ".jxl", ".pbm", ".pgm", ".ppm", ".psd", ".svg", ".tga"),
}
_PAGE = re.compile(r"(.+)#([1-9][0-9]*)", re.S)


class ImageFiles(Files, ScaledImages):
    """A picture for each file, or for each page of it: ``stack.tif#1`` and so on."""

    suffixes = (
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp"),
        *(".tif", ".tiff", ".heic", ".heif", ".hif", ".avif"),
    )
    #: Wider than for an array, as a file can have been resized.
    copy_distance = 0.65

    @classmethod
    def claims(cls, path: Path) -> bool:
        """Whether the file is named as a supported picture, or begins like one."""
        if (suffix := path.suffix.lower()) in _UNSUPPORTED_SUFFIXES:
            raise UnreadableItemError(f"{suffix} pictures are not supported")
        return suffix in cls.suffixes or decoding.decoder_name(_start(path)) is not None

    @classmethod
    def listed(cls, root: Path, files: Sequence[str]) -> tuple[list[str], list[str]]:
        names, stacks, animations = [], 0, 0
        for name in files:
            count = 1
            with suppress(UnreadableItemError), open_regular(root / name) as file:
                if decoding.is_tiff(start := file.read(SIGNATURE_BYTES)):
                    count = len(_pages(root / name))
                animations += decoding.is_animated(file, start)
            stacks += count > 1
            names += [f"{name}#{page + 1}" for page in range(count)] if count > 1 else [name]
        notes = {
            f"Files of several pages: {stacks:,}. Each page is an image, named FILE#PAGE.": stacks,
            f"Animations: {animations:,}. Each is seen by its first frame.": animations,
        }
        return names, [text for text, count in notes.items() if count]

    def path(self, row: int) -> Path:
        return self._place(row)[0]

    def digest(self, row: int) -> bytes:
        """The file's, and after it whatever else decides the pixels."""
        if row not in self._digests:
            is_scaled = decoding.may_be_deep(_start(self.path(row)))
            reading = json.dumps(self.scales()).encode() if is_scaled else b""
            self._digests[row] = self._stored_digest(row) + reading
        return self._digests[row]

    def as_fitted(self, remembered: Any) -> Self:
        other = super().as_fitted(remembered)
        other._digests = {}
        return other

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        picture = self._decode(row, min_side)
        if self.shelf.room > 0 and (min_side is None or min_side >= PREVIEW_SIDE * 3 // 4):
            # Now, as a camera's files are slow to decode again.
            self.shelf.keep(self.preview_key(row), partial(small_jpeg, picture))
        return picture

    def preview(self, row: int) -> bytes:
        return small_jpeg(self._decode(row, PREVIEW_SIDE))

    def glimpse(self, row: int) -> Image.Image:
        return Image.open(BytesIO(self.kept_preview(row)))

    def stored_size(self, row: int) -> int:
        with open_regular(self.path(row)) as file:
            return file.seek(0, 2)

    def is_page(self, row: int) -> bool:
        return self._place(row)[1] > 0

    def export_name(self, row: int) -> str:
        path, number = self._place(row)
        return f"{path.stem}_{number}{path.suffix}" if number else path.name

    def export_one(self, row: int, path: Path) -> None:
        if not self.is_page(row):
            super().export_one(row, path)
            return
        from clust.inputs.images.tiff import TiffPicture

        with open_regular(self.path(row)) as file:
            if (tiff := TiffPicture(file, self._page(row))).has_plain_samples:
                tiff.save(path)
            else:
                self._decode(row, None).save(path, "TIFF", compression="tiff_lzw")

    def extents(self) -> list[tuple[str, Extent]]:
        def kept(row: int) -> Any:
            with suppress(UnreadableItemError):
                key = b"extent" + self._stored_digest(row)
                return json.loads(self.shelf.keep(key, partial(self._extent, row)))

        rows = filter(self._is_deep, range(len(self)))
        return [(like, Extent(*extent)) for like, extent in filter(None, map_ordered(kept, rows))]

    def _is_deep(self, row: int) -> bool:
        with suppress(UnreadableItemError), open_regular(self.path(row)) as file:
            return decoding.is_deep(file)
        return False

    def _extent(self, row: int) -> bytes:
        with (
            open_regular(self.path(row)) as file,
            decoding.loaded(file, None, self._page(row)) as (content, _),
        ):
            if isinstance(content, Samples) and content.is_deep:
                return json.dumps((content.like, content.extent)).encode()
        return b"null"

    def _decode(self, row: int, min_side: int | None) -> Image.Image:
        with open_regular(self.path(row)) as file:
            scales = self.scales() if decoding.may_be_deep(file.read(SIGNATURE_BYTES)) else {}
            return decoding.decode(file, min_side, self._page(row), scales)

    def _place(self, row: int) -> tuple[Path, int]:
        """The file, and the page from 1 if the name gives one."""
        path = self.root / (name := self.names[row])
        if (match := _PAGE.fullmatch(name)) and not path.exists():
            return self.root / match[1], int(match[2])
        return path, 0

    def _page(self, row: int) -> Page | None:
        path, number = self._place(row)
        if not (number or decoding.is_tiff(_start(path))):
            return None
        if number > len(pages := _pages(path)):
            raise UnreadableItemError("the file has no such page")
        return pages[max(number, 1) - 1]

    def _stored_digest(self, row: int) -> bytes:
        path, number = self._place(row)
        if not number:
            return file_digest(path)
        return _stack_digest(path, _version(path)) + b"#%d " % number


def _start(path: Path) -> bytes:
    with suppress(UnreadableItemError), open_regular(path) as file:
        return file.read(SIGNATURE_BYTES)
    return b""


def _version(path: Path) -> tuple[int, ...]:
    """Changes when the file does, so that its pages share one pass over it."""
    with open_regular(path):
        status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _pages(path: Path) -> list[Page]:
    return _listed_pages(path, _version(path))


@lru_cache(4096)
def _listed_pages(path: Path, _version: tuple[int, ...]) -> list[Page]:
    from clust.inputs.images.tiff import list_pages

    with open_regular(path) as file, decoding.named_failures():
        if not (pages := list_pages(file)):
            raise ValueError("it holds no page")
    return pages


@lru_cache(4096)
def _stack_digest(path: Path, _version: tuple[int, ...]) -> bytes:
    return file_digest(path)
