import json
import zlib

import numpy as np
import pytest
from PIL import Image
from tests.fixtures.tiny_weights import write_dinov2

import clust
from clust import Context, InputError
from clust.inputs.images.in_memory import ImageList
from clust.io.migrations import migrated
from clust_plugins.pretrained.dinov2 import Dinov2
from clust_plugins.pretrained.preparation import PREPROCESSOR, Preparation


def with_red_end(width, height):
    picture = Image.new("RGB", (width, height))
    picture.paste(
        "red", (0, 0, width // 10, height) if width > height else (0, 0, width, height // 10)
    )
    return picture


@pytest.mark.parametrize("size", [(900, 300), (390, 844), (640, 360), (9000, 20)])
def test_the_ends_of_a_long_picture_are_seen(size):
    picture = with_red_end(*size)
    assert Preparation().squares(picture, "auto")[..., 0].mean() == pytest.approx(25.5, abs=1)
    assert not Preparation().squares(picture, "crop").any()


@pytest.mark.parametrize(("size", "count"), [((900, 300), 1), ((100, 600), 2), ((9000, 20), 8)])
def test_a_very_long_picture_is_the_mean_of_its_pieces(tiny_dinov2, size, count):
    pieces = Preparation().squares(picture := with_red_end(*size), "auto")
    assert [piece.any() for piece in pieces] == [True] + [False] * (count - 1)
    encoder = Dinov2(weights=tiny_dinov2, precision="float32", framing="whole")
    apart = encoder.transform(ImageList([*map(Image.fromarray, pieces)]), Context())
    whole = encoder.transform(ImageList([picture]), Context())
    np.testing.assert_allclose(whole[0], apart.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("size", [(400, 300), (333, 500)])
def test_an_ordinary_photo_is_framed_as_the_model_expects(size):
    assert not Preparation().squares(with_red_end(*size), "auto").any()
    assert Preparation().squares(with_red_end(*size), "whole").any()


@pytest.mark.parametrize(
    "settings",
    [
        {"size": {"shortest_edge": 160}, "crop_size": {"height": 140, "width": 140}, "resample": 2},
        {"size": {"height": 112, "width": 112}, "do_center_crop": False, "image_mean": [0, 0.5, 1]},
        {"do_normalize": False, "rescale_factor": 0.01},
    ],
)
def test_a_folder_is_read_as_its_image_processor_says(tmp_path, photos, settings):
    transformers = pytest.importorskip("transformers")
    prepare = transformers.BitImageProcessor(**settings)
    prepare.save_pretrained(write_dinov2(tmp_path))
    pixels = prepare(list(photos.read(lambda picture: picture)), return_tensors="pt")
    theirs = transformers.AutoModel.from_pretrained(tmp_path)(**pixels).pooler_output.detach()
    ours = Dinov2(weights=tmp_path, precision="float32").transform(photos, Context())
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("text", ["{", '{"crop_size": {"height": 9, "width": 8}}', '{"size": []}'])
def test_an_image_processor_that_cannot_be_followed_is_named(tmp_path, text):
    (write_dinov2(tmp_path) / PREPROCESSOR).write_text(text)
    with pytest.raises(InputError, match=PREPROCESSOR):
        Dinov2(weights=tmp_path).check(Context())


def test_a_saved_run_keeps_its_preparation(tmp_path, photos):
    encoder = Dinov2(weights=write_dinov2(tmp_path / "weights"))
    (tmp_path / "weights" / PREPROCESSOR).write_text('{"crop_size": 112}')
    before = encoder.transform(photos, Context())
    clust.Pipeline(encoder=encoder, n_clusters=2).fit(photos.root).save(tmp_path / "run")
    (tmp_path / "weights" / PREPROCESSOR).unlink()
    loaded = clust.load(tmp_path / "run").run_.model.plan.encoder.component
    np.testing.assert_array_equal(loaded.transform(photos, Context()), before)


def test_a_run_of_format_1_keeps_the_central_crop_and_knows_its_weights(tmp_path, request):
    (write_dinov2(tmp_path) / PREPROCESSOR).write_text('{"crop_size": 112}')
    saved = json.loads(
        (request.config.rootpath / "tests/fixtures/format_1/run/model.json").read_text()
    )
    mark = zlib.crc32((tmp_path / "model.safetensors").read_bytes()[-(1 << 20) :])
    options = {"weights": str(tmp_path), "precision": "fast", "size": "small"}
    saved["encoder"] = {"name": "dinov2", "options": options, "state": {"weights_mark_": mark}}
    saved["projection"]["steps"] = np.zeros(1)
    step = migrated(saved)["encoder"]
    encoder = Dinov2(**step["options"]).restore(step["state"])
    encoder.check(Context())
    assert encoder.framing == "crop"
    assert encoder.preparation(encoder.find_weights(Context())) == Preparation()
    write_dinov2(tmp_path, seed=1)
    with pytest.raises(InputError, match="not those"):
        encoder.check(Context())
