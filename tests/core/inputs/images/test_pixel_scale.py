import numpy as np
import pytest

from clust import InputError, Pipeline, load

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
def test_a_value_that_erases_the_rest_is_named(wild):
    pictures = NOISE.copy()
    pictures[3, 0, 0] = wild
    with pytest.raises(InputError, match=f"beside the value {wild} "):
        Pipeline(encoder="pixels").fit(pictures)
