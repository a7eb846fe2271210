import numpy as np
import pytest
from PIL import Image
from tests.fixtures.results import blobs, picture

from clust import InputError, Pipeline, load
from clust.inputs.reading import read_input


def test_a_list_of_pillow_pictures_is_remoteed(tmp_path):
    pictures = [picture(at, (90 + at, 70)).convert("RGBA" if at % 3 else "P") for at in range(10)]
    model = Pipeline(encoder="pixels", n_clusters=2).fit(pictures)
    assert (model.labels_ == (model.labels_[0] + np.arange(10)) % 2).all()
    model.save(tmp_path / "run")
    assert load(tmp_path / "run").predict(pictures[3]).tolist() == [model.labels_[3]]


def test_a_pillow_picture_reads_like_its_file(shared_data, tmp_path):
    Image.fromarray(np.arange(4096, dtype=np.uint16).reshape(64, 64)).save(tmp_path / "deep.png")
    for path in [*(shared_data / "formats/exif").glob("*.jpg"), tmp_path / "deep.png"]:
        with Image.open(path) as opened:
            given = read_input([opened]).items.open(0)
        assert np.array_equal(given, read_input([path]).items.open(0))


def test_a_list_of_folders_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_input([tmp_path, tmp_path])


def test_mistakes_get_advice_for_python(tmp_path):
    points = blobs([10, 10])[0]
    model = Pipeline(n_clusters=2).fit(points)
    with pytest.raises(InputError, match=r"reshape\(1, -1\) if it is one item"):
        model.predict(points[0])
    model.save(tmp_path / "run")
    with pytest.raises(InputError, match="overwrite=True") as refusal:
        model.save(tmp_path / "run")
    assert refusal.type is InputError
