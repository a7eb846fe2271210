import numpy as np
import pytest
import tifffile
from PIL import Image
from tests.fixtures.results import BY_PIXELS, clust, picture, read_rows

from clust.inputs.reading import read_input

RGB = np.asarray(picture(0)).copy()
RGB[0, :2] = [[0], [255]]
GREY, INFRARED = RGB[..., 0], np.asarray(picture(1))[..., :1] - 110
STACK = np.array([np.asarray(picture(seed))[..., 0] for seed in range(6)])
DEPTHS = [lambda x: x, lambda x: x * np.uint16(257), lambda x: x / np.float32(255)]


def pages(path):
    dataset = read_input(path)
    return list(dataset.names), list(dataset.items.read(np.asarray))


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (np.dstack([RGB, INFRARED]), {"photometric": "rgb", "extrasamples": [0]}, RGB),
        (np.dstack([RGB, INFRARED]), {"photometric": 1, "planarconfig": "contig"}, RGB),
        (np.repeat(RGB, 2, axis=2), {"photometric": 1, "planarconfig": "contig"}, RGB),
        (RGB.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        (np.rot90(GREY), {"extratags": [(274, "H", 1, 6)]}, GREY),
        (RGB, {"photometric": "rgb", "compression": "lzw", "predictor": True}, RGB),
        (RGB, {"photometric": "rgb", "compression": "zstd", "tile": (32, 32)}, RGB),
        (RGB, {"photometric": "rgb", "bigtiff": True}, RGB),
        (np.dstack([RGB * 0, GREY]), {"photometric": "rgb", "extrasamples": [2]}, 255 - GREY),
        (np.dstack([GREY] * 4), {"photometric": "rgb", "extrasamples": [1]}, GREY * 0 + 255),
    ],
    ids=range(11),
)
def test_samples_mean_what_the_tags_say(tmp_path, depth, stored, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", depth(stored), **options)
    [found] = pages(tmp_path / "a.tif")[1]
    assert np.abs(found.astype(int) - np.atleast_3d(expected)).max() <= 1


@pytest.mark.parametrize(
    "options", [{}, {"metadata": None}, {"imagej": True}, {"truncate": True}, {"ome": True}]
)
def test_every_page_is_an_item(tmp_path, options):
    options = {"metadata": {"axes": "ZYX"}} | options
    tifffile.imwrite(tmp_path / "a.tif", STACK, **options)
    names, found = pages(tmp_path)
    assert names == [f"a.tif#{page}" for page in range(1, 7)]
    assert np.array_equal(np.array(found)[..., 0], STACK)


def test_channels_that_are_stored_as_planes_make_one_picture(tmp_path):
    planes = STACK.reshape(2, 3, *GREY.shape)
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata={"axes": "ZCYX"})
    assert np.array_equal(pages(tmp_path)[1], planes.transpose(0, 2, 3, 1))


def test_a_thumbnail_is_no_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(GREY[::4, ::4], subfiletype=1, metadata=None)
        tiff.write(GREY, metadata=None)
    names, [found] = pages(tmp_path)
    assert names == ["a.tif"]
    assert np.array_equal(found[..., 0], GREY)


def test_the_pages_of_a_fax_are_read(tmp_path):
    first, *rest = (Image.fromarray(page > page.mean()) for page in STACK[:3])
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, compression="group4")
    assert np.array_equal(pages(tmp_path)[1][2][..., 0] > 0, rest[1])


def test_a_stack_that_is_cut_short_says_so(tmp_path):
    first, *rest = map(Image.fromarray, STACK)
    first.save(file := tmp_path / "a.tif", save_all=True, append_images=rest)
    file.write_bytes(file.read_bytes()[: int(2.5 * GREY.size)])
    view = read_input(tmp_path).items.reporting_to(unreadable := {})
    assert len(list(view.read(np.asarray))) == 2
    assert "cut short" in unreadable[3]


def test_pages_are_clustered_exported_and_predicted(tmp_path):
    (folder := tmp_path / "in").mkdir()
    run, out = tmp_path / "run", tmp_path / "out"
    deep = STACK * np.uint16(9)
    tifffile.imwrite(folder / "a.tif", deep)
    assert clust("pipeline", folder, *BY_PIXELS, "--out", run) == 0
    assert clust("export", run, out) == 0
    assert clust("predict", run, folder / "a.tif", "--out", tmp_path / "new.csv") == 0
    fitted, predicted = read_rows(run / "labels.csv"), read_rows(tmp_path / "new.csv")
    assert [row["cluster"] for row in predicted] == [row["cluster"] for row in fitted]
    exported = [tifffile.imread(out / row["file"]) for row in read_rows(out / "items.csv")]
    assert np.array_equal(exported, deep)
