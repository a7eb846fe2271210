import numpy as np
import pandas as pd
import pyarrow as pa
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


def test_named_columns_are_a_table_however_they_are_held():
    points, truth = blobs([15, 15])
    frame = pd.DataFrame({"spend": points[:, 0], "plan": np.array(["free", "paid"])[truth]})
    for held in (frame.to_dict("list"), frame.to_dict("records"), pa.table(frame)):
        assert read_input(held).items.frame.equals(read_input(frame).items.frame)
    assert list(read_input(frame["spend"]).items.frame) == ["spend"]
    with pytest.raises(InputError, match="same length"):
        read_input({"a": [1, 2], "b": [3]})

    model = Pipeline(n_clusters=2, columns=frame.columns).fit(frame)
    for at in (0, 29):
        for row in (frame.iloc[at], frame.iloc[at].to_dict()):
            assert model.predict_frame(row)["cluster"].tolist() == [model.labels_[at]]


def test_columns_may_be_called_by_number():
    frame = pd.DataFrame(blobs([15, 15])[0][:, :2])
    model = Pipeline(n_clusters=2, exclude=[1]).fit(frame)
    assert model.feature_names_in_.tolist() == ["0"]
    assert np.array_equal(model.predict(frame[0]), model.labels_)


@pytest.mark.parametrize("cell", [list, np.array])
def test_a_series_of_vectors_is_an_array(cell):
    points = blobs([5, 5])[0]
    assert np.allclose(read_input(pd.Series(map(cell, points))).items.values, points)
