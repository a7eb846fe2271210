"""Turns a picture file of any supported format, depth, mode and orientation into 8-bit RGB."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from types import MappingProxyType
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from clust.errors import UnreadableItemError
from clust.inputs.images.stored_samples import Origin, Samples, Scales, check_size, finish

if TYPE_CHECKING:
    from clust.inputs.images.tiff import Page

FORMATS = "JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC or AVIF"
SIGNATURE_BYTES = 256

_TIFF, _HEIC = "PIL.TiffImagePlugin.TiffImageFile", "pillow_heif.HeifImageFile"
# Choosing the decoder here keeps Pillow's rarer parsers away from the files, and lets us set a
# pixel limit without changing Pillow's, which is global.
_DECODERS = {
    rb"\xff\xd8\xff": "PIL.JpegImagePlugin.JpegImageFile",
    rb"\x89PNG": "PIL.PngImagePlugin.PngImageFile",
    rb"RIFF....WEBP": "PIL.WebPImagePlugin.WebPImageFile",
    rb"GIF8[79]a": "PIL.GifImagePlugin.GifImageFile",
    rb"BM.{13}\0\0\0": "PIL.BmpImagePlugin.BmpImageFile",
    rb"II[*+]\0|MM\0[*+]": _TIFF,
    rb"....ftyp(....){0,14}?avi[fs]": "PIL.AvifImagePlugin.AvifImageFile",
    rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)": _HEIC,
}
_DEEP_PNG = re.compile(rb"\x89PNG.{20}\x10", re.S)
_MAY_MOVE = re.compile(rb"GIF8|\x89PNG.*acTL|RIFF.*ANIM|....ftypavis", re.S)
_ORIENTATION, _CAMERA = ExifTags.Base.Orientation, ExifTags.Base.Model
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_OWN_SCALES: Scales = MappingProxyType({})
#: Pictures of more bytes are decoded one at a time, so that memory does not grow with the threads.
_LARGE, _ONE_LARGE = 200_000_000, threading.Lock()


def decoder_name(start: bytes) -> str | None:
    """The decoder for a file that begins with these bytes, if it is a supported picture."""
    return next((name for sign, name in _DECODERS.items() if re.match(sign, start, re.S)), None)


def is_tiff(start: bytes) -> bool:
    return decoder_name(start) == _TIFF


def may_be_deep(start: bytes) -> bool:
    return is_tiff(start) or bool(_DEEP_PNG.match(start))


def is_deep(file: IO[bytes]) -> bool:
    """From its header. A TIFF is taken for what its first page is."""
    if not is_tiff(start := file.read(SIGNATURE_BYTES)):
        return may_be_deep(start)
    from clust.inputs.images.tiff import TiffPicture

    with named_failures():
        return TiffPicture(file, None).is_deep


def is_animated(file: IO[bytes], start: bytes) -> bool:
    with named_failures():
        return bool(_MAY_MOVE.match(start)) and getattr(_opened(file, start), "is_animated", False)


def decode(
    file: IO[bytes],
    min_side: int | None = None,
    page: Page | None = None,
    scales: Scales = _OWN_SCALES,
) -> Image.Image:
    """A page or the first frame, upright and on white. Raises `UnreadableItemError`."""
    with loaded(file, min_side, page) as (content, orientation):
        return _shown(content, orientation, min_side, scales)


@contextmanager
def loaded(
    file: IO[bytes], min_side: int | None, page: Page | None
) -> Iterator[tuple[Samples | Image.Image, Any]]:
    """The content as it is stored, and its orientation. Pillow would cut deep samples short."""
    file.seek(0)
    start = file.read(SIGNATURE_BYTES)
    with named_failures():
        if is_tiff(start):
            from clust.inputs.images.tiff import TiffPicture

            if (tiff := TiffPicture(file, page)).has_plain_samples:
                with _room_for(*tiff.size, tiff.bytes_each):
                    yield tiff.samples(), tiff.orientation
                return
        picture = _opened(file, start)
        if page:
            picture.seek(page[0].number)
        if _DEEP_PNG.match(start):
            from imagecodecs import png_decode

            with _room_for(*picture.size, 2 * len(picture.getbands())):
                file.seek(0)
                # Its own `getexif` would decode the file a second time.
                exif = _exif(picture if "exif" in picture.info else Image.Image())
                yield Samples.of(png_decode(file.read())), exif.get(_ORIENTATION)
            return
        check_size(*picture.size)
        pixels, moves = picture.width * picture.height, bool(_MAY_MOVE.match(start))
        moves = moves and getattr(picture, "is_animated", False)
        if min_side:
            picture.draft(None, (min_side, min_side))
        with _room_for(*picture.size, 4):
            picture.load()
            exif = _exif(picture)
            is_lossless = picture.format in ("PNG", "BMP", "TIFF") and picture.mode != "P"
            picture.info["origin"] = Origin(pixels, is_lossless, moves, _CAMERA in exif)
            yield picture, exif.get(_ORIENTATION)


def from_memory(picture: Image.Image, min_side: int | None, scales: Scales) -> Image.Image:
    """What `decode` gives, for a picture that is already loaded. The original stays as it is."""
    content = deep_samples(picture) or picture.copy()
    if isinstance(content, Image.Image):
        is_lossless = picture.format in (None, "PNG", "BMP", "TIFF")
        content.info["origin"] = Origin(picture.width * picture.height, is_lossless)
    return _shown(content, _exif(picture).get(_ORIENTATION), min_side, scales)


def deep_samples(picture: Image.Image) -> Samples | None:
    return Samples.of(np.asarray(picture)) if picture.mode.startswith(("I", "F")) else None


@contextmanager
def named_failures() -> Iterator[None]:
    try:
        yield
    except UnreadableItemError:
        raise
    except MemoryError as error:
        raise UnreadableItemError("too large for the free memory") from error
    except Exception as error:  # Decoders meet damage with almost any type of exception.
        raise UnreadableItemError(f"cannot be decoded: {str(error).strip()}") from error


def _opened(file: IO[bytes], start: bytes) -> ImageFile:
    if (name := decoder_name(start)) is None:
        raise UnreadableItemError(f"not a {FORMATS} picture" if start else "the file is empty")
    module, _, attribute = name.rpartition(".")
    if name == _HEIC and not find_spec(module):
        raise UnreadableItemError("HEIC needs a decoder: pip install pillow-heif")
    file.seek(0)
    return getattr(import_module(module), attribute)(file)


def _room_for(width: int, height: int, bytes_each: int) -> AbstractContextManager[Any]:
    check_size(width, height, bytes_each)
    return _ONE_LARGE if width * height * bytes_each > _LARGE else nullcontext()


def _shown(
    content: Samples | Image.Image, orientation: Any, min_side: int | None, scales: Scales
) -> Image.Image:
    if isinstance(content, Samples):
        picture = content.picture(min_side, scales)
    else:
        picture = finish(content, min_side)
        picture.info["origin"] = content.info["origin"]
    return picture if (turn := _UPRIGHT.get(orientation)) is None else picture.transpose(turn)


def _exif(picture: Image.Image) -> dict[int, Any]:
    try:
        exif = picture.getexif()
        return {tag: exif[tag] for tag in (_ORIENTATION, _CAMERA) if tag in exif}
    except Exception:  # Damaged metadata is no reason to lose a picture that decodes.
        return {}
