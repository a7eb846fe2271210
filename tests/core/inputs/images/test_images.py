import base64
import io
import os
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from clust.errors import InputError, UnreadableItemError
from clust.inputs.images.decoding import decode
from clust.inputs.images.files import ImageFiles
from clust.inputs.images.in_memory import ImageArray

# 96 x 64, red on the left and blue on the right, stored as a phone held upright stores it.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAABxQABAAAAAAAAAG8AAgAAAAACNAABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADA"
    "aXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAr"
    "QgEBA3AAAAMAkAAAAwAAAwAeoDCBBZbqSSmubgIaDAgAAAMAyAAAAwAIQGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAAB"
    "AA0ABoAAAAAUaXNwZQAAAAAAAABgAAAAQAAAABBwaXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAAAAAAAAABAAEF"
    "gQIDBIUAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAJttZGF0AAAAaygBrwng40ibUR///ei+//9uY9D/WtWB5k8/"
    "/vGaK/w87j/2S02Ey4fJZOV/OjuvTe0nzRSwog/J8Q6wmjufKTh5V2knc1aPLM2m9Z3kreVIqdWJ2HL1t7GsOSpPpq+s"
    "n/OxgSVkFu3pm5VPAAAABkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA"
)
RAMP = np.tile(np.arange(256, dtype=np.uint8), (8, 1))


def halves(size=(96, 64)):
    picture = Image.new("RGB", size, "blue")
    picture.paste("red", (0, 0, size[0] // 2, size[1]))
    return picture


def saved(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def pixels(data, min_side=None):
    picture = decode(io.BytesIO(data), min_side)
    assert picture.mode == "RGB"
    return np.asarray(picture).astype(int)


def png(width, height, depth, colour_type, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(data) + chunk(b"IEND")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
def test_every_format_is_decoded_by_content(format):
    assert np.abs(pixels(saved(halves(), format)) - halves()).mean() < 4


def test_heic_without_its_decoder_says_what_to_install(monkeypatch):
    monkeypatch.setattr("clust.inputs.images.decoding.find_spec", lambda name: None)
    with pytest.raises(UnreadableItemError, match="pip install pillow-heif"):
        pixels(HEIC)


def test_heic_comes_upright():
    assert np.abs(pixels(HEIC) - halves().rotate(-90, expand=True)).mean() < 6


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize(("tag", "angle"), [(3, 180), (6, 90), (8, 270)])
def test_orientation_is_applied_once(format, tag, angle):
    exif = Image.Exif()
    exif[274] = tag
    stored = saved(halves().rotate(angle, expand=True), format, exif=exif)
    assert np.abs(pixels(stored) - halves()).mean() < 4


def test_one_picture_stored_four_ways(shared_data):
    files = sorted((shared_data / "formats/exif").iterdir())
    first, *others = (pixels(file.read_bytes()) for file in files)
    assert len(others) == 3
    assert all(np.abs(other - first).mean() < 12 for other in others)


def test_pngsuite_is_read_and_never_black(shared_data):
    files = list((shared_data / "formats/pngsuite").iterdir())
    assert len(files) > 150
    assert all(pixels(file.read_bytes()).max() > 200 for file in files)


def test_an_animation_gives_its_first_frame():
    gif = saved(halves(), "GIF", save_all=True, append_images=[Image.new("RGB", (96, 64))])
    assert (pixels(gif) == halves()).all()


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF")])
def test_other_colour_spaces_keep_their_colours(mode, format):
    assert np.abs(pixels(saved(halves().convert(mode), format)) - halves()).mean() < 8


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (2, 3), (4, 2), (6, 4)])
def test_deep_png_is_scaled_by_the_bits_it_uses(bits, colour_type, channels):
    samples = np.dstack([np.round(RAMP / 255 * (2**bits - 1))] * channels).astype(">u2")
    if channels % 2 == 0:
        samples[..., -1] = 65535
    data = png(256, 8, 16, colour_type, [row.tobytes() for row in samples])
    assert (pixels(data) == RAMP[..., None]).all()


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"byteorder": ">"}])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("u2", 0, 4095), ("u4", 0, 2**20 - 1), ("i2", -1000, 3000), ("f4", 0, 1), ("f8", 0, 255)],
)
def test_deep_tiff_is_neither_clipped_nor_black(dtype, low, high, channels, options):
    samples = np.dstack([RAMP / 255 * (high - low) + low] * channels).astype(dtype).squeeze()
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric="rgb" if channels == 3 else None, **options)
    assert np.abs(pixels(file.getvalue()) - RAMP[..., None]).max() <= 1


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "GIF"])
@pytest.mark.parametrize("hidden", [(0, 0, 0, 0), (200, 30, 90, 0)])
def test_transparency_is_flattened_on_white(format, hidden):
    picture = Image.new("RGBA", (16, 16), hidden)
    picture.paste((0, 0, 0, 255), (0, 0, 8, 16))
    flat = pixels(saved(picture, format, lossless=True, exact=True))
    assert (flat[:, :8] == 0).all()
    assert (flat[:, 8:] == 255).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("size", [(1, 1), (32, 32), (320, 736), (4000, 30), (1601, 1203)])
def test_reduction_stops_at_min_side(format, size):
    short = min(pixels(saved(halves(size), format), min_side=100).shape[:2])
    assert min(100, *size) <= short < 400


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"BMW sales were up in the spring", "not a JPEG"),
        (saved(halves(), "PPM"), "not a JPEG"),
        (saved(Image.effect_noise((99, 99), 50), "JPEG")[:2000], "truncated"),
        (saved(halves(), "PNG")[:60], "cannot be decoded"),
        (saved(halves(), "TIFF")[:20], "cannot be decoded"),
        (HEIC[:-40], "cannot be decoded"),
        (png(20_000, 20_000, 8, 0, []), "20000 x 20000 pixels is over the limit of 250"),
        (png(15_000, 15_000, 16, 2, []), "15000 x 15000 pixels is over the limit of 1 GB"),
    ],
    ids=range(9),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_bad_file_gives_its_reason(data, reason):
    with pytest.raises(UnreadableItemError, match=reason):
        pixels(data)


def test_a_deep_png_needs_little_more_than_its_samples():
    data = png(3000, 3000, 16, 2, [np.arange(9000, dtype=">u2").tobytes()] * 3000)
    tracemalloc.start()
    decode(io.BytesIO(data), 300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9 * 3000**2


def test_a_preview_is_small_and_carries_no_comment(tmp_path):
    halves((800, 600)).save(tmp_path / "a.jpg", comment=b"secret")
    preview = ImageFiles(tmp_path, ["a.jpg"]).preview(0)
    assert Image.open(io.BytesIO(preview)).size == (256, 192)
    assert b"secret" not in preview


def test_reading_passes_over_bad_files_and_keeps_the_order(tmp_path):
    halves((10, 4)).save(tmp_path / "a.png")
    halves((20, 4)).save(tmp_path / "c.png")
    os.mkfifo(tmp_path / "pipe.jpg")
    images = ImageFiles(tmp_path, ["a.png", "pipe.jpg", "gone.jpg", "c.png"])
    view = images.reporting_to(unreadable := {})
    assert list(view.read(lambda picture: picture.width)) == [10, 20]
    assert unreadable[1] == "not a regular file"
    assert "No such file" in unreadable[2]
    with pytest.raises(UnreadableItemError):
        images.digest(1)
    assert images.take(np.array([3, 0])).digest(0) == images.digest(3) != images.digest(0)


@pytest.mark.parametrize(
    "store",
    [
        lambda x: x,
        lambda x: x.transpose(0, 3, 1, 2),
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x.astype(np.float16),
        lambda x: x / 255,
        lambda x: x / 127.5 - 1,
    ],
)
def test_an_array_is_scaled_once_whatever_its_type_and_layout(store):
    batch = np.stack([np.dstack([RAMP, RAMP[:, ::-1], RAMP // 2]) // dim for dim in (1, 9)])
    dark = ImageArray(store(batch)).take(np.array([1]))
    assert list(dark.names) == ["1"]
    assert (np.asarray(dark.open(0)) == batch[1]).all()
    assert dark.digest(0) == ImageArray(batch).digest(1)


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_a_binary_array_is_black_and_white(dtype):
    picture = ImageArray(np.eye(5, dtype=dtype)[None]).open(0)
    assert (np.asarray(picture) == 255 * np.eye(5)[..., None]).all()


def test_an_array_without_a_channel_axis_is_refused():
    with pytest.raises(InputError, match=r"\(2, 8, 8, 7\)"):
        ImageArray(np.zeros((2, 8, 8, 7)))
