"""The pages of a TIFF file, and their samples as TIFF 6.0 defines them."""

from __future__ import annotations

import struct
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, imwrite

from clust.errors import UnreadableItemError
from clust.inputs.images.stored_samples import Samples

_ALPHA = EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA
_LOSSLESS = {"NONE", "LZW", "PACKBITS", "DEFLATE", "ADOBE_DEFLATE", "ZSTD", "LZMA", "PNG"}
_ORIENTATION, _MAKE, _MODEL, _NO_DATA = 274, 271, 272, 42113


class Plane(NamedTuple):
    """Where one grid of samples lies."""

    #: Of its directory.
    number: int
    offset: int
    #: ImageJ writes one directory for a large stack, and the planes one after another.
    skipped: int = 0


#: One picture: a plane for each channel that is stored apart.
Page = tuple[Plane, ...]


def list_pages(file: IO[bytes]) -> list[Page]:
    """Thumbnails, the levels of a pyramid and masks are no pages."""
    file.seek(0)
    with TiffFile(file, _multifile=False) as tiff:
        every = [page.aspage() for page in tiff.pages]
        shown = [page for page in every if not (page.is_reduced or page.is_mask)] or every[:1]
        planes = [Plane(page.index, page.offset) for page in shown]
        pages: list[Page] = [(plane,) for plane in planes]
        if tiff.is_imagej or tiff.is_ome or tiff.is_shaped:
            with suppress(Exception):  # Without its description, it is still a TIFF.
                pages = _as_described(tiff, planes)
        # tifffile stops where the file is cut short. The next page then fails, under its name.
        tiff.filehandle.seek(cast(int, tiff.pages.next_page_offset))
        link = tiff.filehandle.read(tiff.tiff.offsetsize).ljust(tiff.tiff.offsetsize, b"\0")
        if (lost := struct.unpack(tiff.tiff.offsetformat, link)[0]) >= tiff.filehandle.size:
            pages.append((Plane(len(every), lost),))
    return pages


def _as_described(tiff: TiffFile, planes: list[Plane]) -> list[Page]:
    """Microscopes store each channel as a plane, and name the axes in a description."""
    series = tiff.series[0]
    count = series.size // series.keyframe.size
    if series.is_truncated and len(planes) == 1 and series.nbytes <= tiff.filehandle.size:
        planes = [planes[0]._replace(skipped=at) for at in range(count)]
    grid = np.arange(len(planes))
    if count == len(planes) and "C" in series.axes and series.keyframe.axes == "YX":
        grid = np.moveaxis(grid.reshape(series.shape[:-2]), series.axes.index("C"), -1)
        return [tuple(planes[at] for at in row) for row in grid.reshape(-1, grid.shape[-1])]
    return [(plane,) for plane in planes]


class TiffPicture:
    """One page of an open file; without `page`, its first directory."""

    def __init__(self, file: IO[bytes], page: Page | None) -> None:
        file.seek(0)
        self._tiff = TiffFile(file, _multifile=False)
        self.planes = page or (Plane(0, self._tiff.pages.first.offset),)
        self._first = first = self._directory(self.planes[0])
        self.size = first.imagewidth, first.imagelength
        self.bytes_each = len(self.planes) * first.samplesperpixel * -(-self._bits // 8)
        self.is_deep = self._bits >= 8 and first.dtype != np.uint8
        self.orientation = first.tags.valueof(_ORIENTATION, 1)

    @property
    def has_plain_samples(self) -> bool:
        """Grey or RGB of 8 bits or more. Pillow has the palettes, inks and fax codes."""
        kind, coding = self._first.photometric, self._first.compression
        is_jpeg = kind == PHOTOMETRIC.YCBCR and coding == COMPRESSION.JPEG
        return self._bits >= 8 and (kind <= PHOTOMETRIC.RGB or is_jpeg)

    def samples(self) -> Samples:
        first, bands = self._first, self._bands
        extras = [*first.extrasamples] if len(self.planes) == 1 else []
        at = next((at for at, kind in enumerate(extras) if kind in _ALPHA), None)
        last = bands.shape[2] if at is None else bands.shape[2] - len(extras) + at
        is_grey = first.photometric < PHOTOMETRIC.RGB
        colour = _shown(bands[..., :last], len(self.planes) > 1) if is_grey else bands[..., :3]
        with suppress(TypeError, ValueError):
            no_data = float(first.tags.valueof(_NO_DATA))
            if colour.dtype.kind == "f":
                colour[colour == no_data] = np.nan
        return Samples(
            bands,
            colour,
            alpha=None if at is None else bands[..., last],
            is_premultiplied=at is not None and extras[at] == EXTRASAMPLE.ASSOCALPHA,
            zero_is_white=first.photometric == PHOTOMETRIC.MINISWHITE,
            is_lossless=COMPRESSION(first.compression).name in _LOSSLESS,
            instrument=" ".join(str(first.tags.valueof(tag, "")) for tag in (_MAKE, _MODEL)),
        )

    def save(self, path: Path) -> None:
        """As a file of its own, with every sample as it is stored."""
        first, bands = self._first, self._bands
        has_several = bands.shape[2] > 1
        imwrite(
            path,
            bands if has_several else bands[..., 0],
            photometric=min(first.photometric, PHOTOMETRIC.RGB),
            planarconfig="contig" if has_several else None,
            extrasamples=first.extrasamples or None,
            extratags=[(_ORIENTATION, "H", 1, int(self.orientation), True)],
        )

    @property
    def _bits(self) -> int:
        return int(np.min(self._first.bitspersample))

    @cached_property
    def _bands(self) -> np.ndarray:
        planes = [self._read(plane) for plane in self.planes]
        return planes[0] if len(planes) == 1 else np.dstack(planes)

    def _directory(self, plane: Plane) -> TiffPage:
        if plane.offset >= self._tiff.filehandle.size:
            raise UnreadableItemError("the file is cut short before this page")
        self._tiff.filehandle.seek(plane.offset)
        return TiffPage(self._tiff, plane.number)

    def _read(self, plane: Plane) -> np.ndarray:
        page = self._directory(plane)
        if page.imagedepth > 1 or page.dtype is None or page.dtype.kind == "c":
            raise UnreadableItemError(f"a volume or complex samples, shaped {page.shape}")
        if plane.skipped:
            start = page.dataoffsets[0] + plane.skipped * page.nbytes
            stored = self._tiff.byteorder + page.dtype.char
            values = self._tiff.filehandle.read_array(stored, page.size, start).reshape(page.shape)
        else:
            values = page.asarray(maxworkers=1)
        return np.moveaxis(values, 0, 2) if page.axes == "SYX" else np.atleast_3d(values)


def _shown(bands: np.ndarray, are_channels: bool) -> np.ndarray:
    """Grey or RGB, for bands that the file gives no colours."""
    count = bands.shape[2]
    if count == 2:
        return bands[..., [0, 1, 0]] if are_channels else bands[..., :1]
    if count <= 3 or (count == 4 and not are_channels):
        return bands[..., :3]
    thirds = [part.mean(axis=2, dtype=np.float32) for part in np.array_split(bands, 3, axis=2)]
    return np.dstack(thirds).astype(bands.dtype)
