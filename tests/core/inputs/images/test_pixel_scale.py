import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from tests.fixtures.results import picture

from clust import Encoder, Pipeline, load
from clust.inputs.images.in_memory import ImageArray
from clust.inputs.reading import read_input

NOISE = np.random.default_rng(0).random((40, 8, 8))


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 4000), ("float32", 900), ("int16", 900)])
def test_a_new_picture_gets_its_label_whatever_comes_with_it(tmp_path, dtype, white):
    pictures = (NOISE * 0.05 + np.repeat([0.9, 0.05], 20)[:, None, None]) * white
    pictures = pictures.astype(dtype)
    model = Pipeline(encoder="pixels", distance="euclidean", n_clusters=2).fit(pictures)
    model.save(tmp_path / "run")
    hot = pictures.copy()
    hot[-1, 0, 0] = 30_000
    for each in (model, load(tmp_path / "run")):
        assert np.array_equal(each.predict(pictures[20:]), model.labels_[20:])
        assert np.array_equal(each.predict(hot)[:-1], model.labels_[:-1])


@pytest.mark.parametrize("wild", [-9999, 65535])
def test_a_wild_value_in_an_array_changes_no_other_pixel(wild):
    pictures = NOISE.copy()
    pictures[3, 0, 0] = wild
    assert np.array_equal(ImageArray(pictures).open(5), ImageArray(NOISE).open(5))


def subject(seed):
    """From 0 to 1."""
    grey = np.asarray(picture(seed).convert("L"), float)
    return (grey - grey.min()) / np.ptp(grey)


def write(folder, arrays, suffix=".tif"):
    folder.mkdir(exist_ok=True)
    save = tifffile.imwrite if suffix == ".tif" else imagecodecs.imwrite
    for at, array in enumerate(arrays):
        save(folder / f"{at:02}{suffix}", array)
    return folder


def shown(source):
    return np.array(list(read_input(source).items.read(lambda one: np.asarray(one)[..., 0])), int)


def spoilt(array, value, where):
    array = array.copy()
    array[where] = value
    return array


HOT_PIXELS = np.random.default_rng(0).random((72, 96)) < 0.003


@pytest.mark.parametrize(
    ("dtype", "spoil"),
    [
        ("u2", lambda x: spoilt(x, 65535, (5, 5))),
        ("u2", lambda x: spoilt(x, 2000, (5, 5))),
        ("u2", lambda x: spoilt(x, 9000 + 900 * np.arange(HOT_PIXELS.sum()), HOT_PIXELS)),
        ("f4", lambda x: spoilt(x, -9999, np.s_[:50])),
        ("f4", lambda x: spoilt(x, np.finfo("f4").min, np.s_[:9])),
        ("f4", lambda x: spoilt(x, np.nan, np.s_[:9])),
        ("f4", lambda x: spoilt(x, np.inf, (5, 5))),
        ("i2", lambda x: spoilt(x, -32768, np.s_[:, :30])),
    ],
)
@pytest.mark.parametrize("n_spoilt", [1, 4])
def test_odd_values_leave_the_other_pixels_as_they_are(tmp_path, dtype, spoil, n_spoilt):
    clean = np.array([100 + 500 * subject(seed) for seed in range(4)]).astype(dtype)
    odd = np.array([*map(spoil, clean[:n_spoilt]), *clean[n_spoilt:]])
    expected, found = shown(write(tmp_path / "a", clean)), shown(write(tmp_path / "b", odd))
    assert np.array_equal(found[odd == clean], expected[odd == clean])
    assert np.ptp(expected) > 100


@pytest.mark.parametrize(
    ("dtype", "low", "span"),
    [("u2", 32768, 255), ("f4", 280, 20), ("i4", 2**30, 255), ("f4", 0, 1e-6), ("i2", -900, 255)],
)
def test_an_offset_or_a_tiny_unit_flattens_nothing(tmp_path, dtype, low, span):
    plain = np.array([subject(seed) for seed in range(3)])
    found = shown(write(tmp_path, (low + span * plain).astype(dtype)))
    assert np.abs(found - 255 * plain).max() <= 1.5


@pytest.mark.parametrize("form", [".tif", ".png", "list"])
def test_like_files_share_a_scale(tmp_path, form):
    arrays = [(subject(0) * top).astype("u2") for top in (2040, 2056, 500)]
    source = [*map(Image.fromarray, arrays)] if form == "list" else write(tmp_path, arrays, form)
    assert shown(source).max(axis=(1, 2)).tolist() == [127, 128, 31]


def test_a_dark_frame_stays_dark_and_another_instrument_is_not_lost(tmp_path):
    noise = np.random.default_rng(0).integers(20, size=(72, 96))
    arrays = [*(subject(seed) * 65535 for seed in range(4)), noise, subject(0) * 4095]
    found = shown(write(tmp_path, [array.astype("u2") for array in arrays]))
    assert found[4].max() == 0
    assert np.abs(found[5] - found[0]).max() <= 1


class Brightest(Encoder):
    accepts = ("images",)

    def cache_key(self, context):
        return "brightest"

    def transform(self, items, context):
        return np.array([[np.max(picture)] for picture in items.read(np.asarray)], float)


def test_the_fitted_scale_is_kept_and_the_cache_follows_the_scale(tmp_path):
    arrays = [(subject(seed) * top).astype("u2") for top in (900, 4000) for seed in range(6)]
    settings = {"encoder": Brightest(), "assigner": "kmeans"}
    Pipeline(**settings, n_clusters=1).fit(dim := write(tmp_path / "dim", arrays[:6]))
    model = Pipeline(**settings, n_clusters=2).fit(write(tmp_path / "all", arrays))
    assert set(model.run_.model.encoded.values.ravel()) == {56, 249}
    model.save(tmp_path / "run")
    loaded = load(tmp_path / "run", components=[Brightest])
    assert np.array_equal(loaded.predict(dim), model.labels_[:6])


def test_format_1_keeps_a_scale_for_each_file(tmp_path):
    images = read_input(write(tmp_path, [(subject(0) * top).astype("u2") for top in (2040, 2056)]))
    old = images.items.as_fitted({"scales": None})
    assert [np.asarray(old.open(row)).max() for row in (0, 1)] == [254, 128]
    assert old.digest(0) != images.items.digest(0)
