"""Pictures in files."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from PIL import Image

from clust.api.items import Files, open_regular
from clust.errors import UnreadableItemError
from clust.inputs.images.decoding import SIGNATURE_BYTES, decode, decoder_name
from clust.inputs.images.items import PREVIEW_SIDE, Images, small_jpeg

# Camera raw files begin like TIFF, but decode to a thumbnail or to sensor noise.
_UNSUPPORTED_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"),
    *(".dcm", ".exr", ".ico", ".jp2", ".jxl", ".pbm", ".pgm", ".ppm", ".psd", ".svg", ".tga"),
}
#: About 80 MB. Past this, decoding the few that are needed again costs little by comparison.
_MOST_PREVIEWS = 20_000
_SMALL_FILE = 200_000


class _Previews(dict[str, bytes]):
    def __reduce__(self) -> tuple[type, tuple[()]]:
        """They are not worth a journey to a worker."""
        return type(self), ()


class ImageFiles(Files, Images):
    """Keeps a preview of what it decodes, as a camera's files are slow to decode again."""

    suffixes = (
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp"),
        *(".tif", ".tiff", ".heic", ".heif", ".hif", ".avif"),
    )
    #: Wider than for an array, as a file can have been resized.
    copy_distance = 0.65

    def __init__(self, root: Path, names: Sequence[str]) -> None:
        super().__init__(root, names)
        self._previews = _Previews()

    @classmethod
    def claims(cls, path: Path) -> bool:
        """Whether the file is named as a supported picture, or begins like one."""
        if (suffix := path.suffix.lower()) in _UNSUPPORTED_SUFFIXES:
            raise UnreadableItemError(f"{suffix} pictures are not supported")
        if suffix in cls.suffixes:
            return True
        with suppress(UnreadableItemError), open_regular(path) as file:
            return decoder_name(file.read(SIGNATURE_BYTES)) is not None
        return False

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        with open_regular(self.path(row)) as file:
            picture, name = decode(file, min_side), self.names[row]
        is_sharp = min_side is None or min_side >= PREVIEW_SIDE
        if is_sharp and name not in self._previews and len(self._previews) < _MOST_PREVIEWS:
            self._previews[name] = small_jpeg(picture)
        return picture

    def glimpse(self, row: int) -> Image.Image:
        return Image.open(BytesIO(self.preview(row)))

    def preview(self, row: int) -> bytes:
        if (name := self.names[row]) not in self._previews:
            picture = self.open(row, PREVIEW_SIDE)
        return self._previews.get(name) or small_jpeg(picture)

    def has_quick_preview(self, row: int) -> bool:
        with suppress(OSError):
            return self.names[row] in self._previews or self.path(row).stat().st_size < _SMALL_FILE
        return False
