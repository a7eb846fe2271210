"""Turns a picture file of any supported format, depth, mode and orientation into 8-bit RGB."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from clust.errors import UnreadableItemError

#: Above the 200 megapixels of the largest phone cameras.
MAX_PIXELS = 250_000_000
FORMATS = "JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC or AVIF"
SIGNATURE_BYTES = 64

# Choosing the decoder here keeps Pillow's rarer parsers away from the files, and lets us set a
# pixel limit without changing Pillow's, which is global.
_DECODERS = {
    rb"\xff\xd8\xff": "PIL.JpegImagePlugin.JpegImageFile",
    rb"\x89PNG": "PIL.PngImagePlugin.PngImageFile",
    rb"RIFF....WEBP": "PIL.WebPImagePlugin.WebPImageFile",
    rb"GIF8[79]a": "PIL.GifImagePlugin.GifImageFile",
    rb"BM.{13}\0\0\0": "PIL.BmpImagePlugin.BmpImageFile",
    rb"II[*+]\0|MM\0[*+]": "PIL.TiffImagePlugin.TiffImageFile",
    rb"....ftyp(....)*?avi[fs]": "PIL.AvifImagePlugin.AvifImageFile",
    rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)": "pi_heif.HeifImageFile",
}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DEEP_COLOUR = re.compile(r"(RGB[AX]?|LA);16[BLN]")


def decoder_name(start: bytes) -> str | None:
    """The decoder for a file that begins with these bytes, if it is a supported picture."""
    return next((name for sign, name in _DECODERS.items() if re.match(sign, start, re.S)), None)


def decode(file: BinaryIO, min_side: int | None = None) -> Image.Image:
    """The first frame, upright and on white. Raises `UnreadableItemError` with the reason."""
    start = file.read(SIGNATURE_BYTES)
    name = decoder_name(start)
    if name is None:
        raise UnreadableItemError(f"not a {FORMATS} picture" if start else "the file is empty")
    module, _, attribute = name.rpartition(".")

    def open_file() -> ImageFile:
        file.seek(0)
        return getattr(import_module(module), attribute)(file)

    try:
        try:
            picture = open_file()
        except SyntaxError:
            if attribute != "TiffImageFile":
                raise
            return finish(_load_scientific_tiff(file), min_side)
        _check_size(*picture.size)
        if min_side:
            picture.draft(None, (min_side, min_side))
        upright = finish(_load_8_bits(picture, open_file), min_side)
        turn = _UPRIGHT.get(_orientation(picture))
    except (UnreadableItemError, MemoryError):
        raise
    except Exception as error:  # Decoders meet damage with almost any type of exception.
        raise UnreadableItemError(f"cannot be decoded: {str(error).strip()}") from error
    return upright if turn is None else upright.transpose(turn)


def from_memory(picture: Image.Image, min_side: int | None) -> Image.Image:
    """What `decode` gives, for a picture that is already loaded. The original stays as it is."""
    turn = _UPRIGHT.get(_orientation(picture))
    if picture.mode.startswith(("I", "F")):
        picture = _scaled(np.asarray(picture)[..., None], picture.info.get("transparency", np.nan))
    flat = finish(picture, min_side)
    return flat.copy() if turn is None else flat.transpose(turn)


def finish(picture: Image.Image, min_side: int | None) -> Image.Image:
    """An 8-bit picture as RGB on white, reduced if it is far larger than `min_side`."""
    if picture.has_transparency_data:
        layer = picture.convert("RGBA")
        picture = Image.new("RGB", layer.size, "white")
        picture.paste(layer, mask=layer)
    elif picture.mode not in ("L", "RGB"):
        picture = picture.convert("RGB")
    # Stopping at twice the size leaves the caller's better filter room to remove aliasing.
    if min_side and (factor := min(picture.size) // (2 * min_side)) > 1:
        picture = picture.reduce(factor)
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def value_range(low: float, high: float) -> tuple[float, float]:
    """The values that stand for black and white, among samples that span `low` to `high`."""
    if low < 0:
        return float(low), max(float(high), 0)
    if high < 32:
        return 0, max(high, 1)
    return 0, 2 ** max(8, int(high).bit_length()) - 1


def to_8_bits(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (samples.astype(np.float32) - np.float32(black)) * np.float32(255 / (white - black))
    return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableItemError(
            f"{width} x {height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels"
        )


def _load_8_bits(picture: ImageFile, reopen: Callable[[], ImageFile]) -> Image.Image:
    """Load the pixels. Deep samples are scaled by the bits they use, where Pillow would clip."""
    deep_colour = bool(picture.tile) and _DEEP_COLOUR.fullmatch(_raw_mode(picture.tile[0].args))
    picture.load()
    if deep_colour:
        samples = np.asarray(picture).astype(np.uint16) << 8 | _low_bytes(reopen())
    elif picture.mode.startswith(("I", "F")):
        samples = np.asarray(picture)[..., None]
    else:
        return picture
    return _scaled(samples, picture.info.get("transparency", np.nan))


def _load_scientific_tiff(file: BinaryIO) -> Image.Image:
    """The sample types that Pillow has no mode for, such as colour in floating point."""
    from tifffile import TiffFile

    file.seek(0)
    with TiffFile(file) as tiff:
        page = tiff.pages.first
        _check_size(page.imagewidth, page.imagelength)
        if page.axes not in ("YX", "YXS", "SYX") or page.samplesperpixel > 4:
            raise UnreadableItemError(f"a volume or a stack of bands, shaped {page.shape}")
        samples = page.asarray()
        return _scaled(np.moveaxis(samples, 0, 2) if page.axes == "SYX" else np.atleast_3d(samples))


def _scaled(samples: np.ndarray, hidden_colour: object = np.nan) -> Image.Image:
    """Deep samples (H, W, C) in 8 bits. An even number of channels ends in alpha."""
    if samples.shape[2] % 2:
        colour = samples
        opacity = np.where((colour == hidden_colour).all(axis=2), np.uint8(0), np.uint8(255))
    else:
        colour, alpha = samples[..., :-1], samples[..., -1]
        opacity = to_8_bits(alpha, *value_range(0, alpha.max()))
    shown = np.isfinite(colour) & (opacity > 0)[..., None]
    span = value_range(colour.min(where=shown, initial=0), colour.max(where=shown, initial=0))
    return Image.fromarray(np.dstack([to_8_bits(colour, *span), opacity]))


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _low_bytes(picture: ImageFile) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour; the other byte order gives the low one."""
    raw = _raw_mode(picture.tile[0].args)
    swapped = "RGBA" if raw == "LA;16B" else raw[:-1] + ("L" if raw.endswith("B") else "B")
    picture.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
        for tile in picture.tile
    ]
    pixels = np.asarray(picture)
    return pixels[..., [1, 1, 1, 3]] if raw == "LA;16B" else pixels


def _orientation(picture: Image.Image) -> int:
    try:
        return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged metadata is no reason to lose a picture that decodes.
        return 1
