import numpy as np
import pytest
from sklearn.datasets import load_iris

from clust import Pipeline, load
from clust_plugins.standard.encoders.columns import Columns


def kmeans(n_clusters, **arguments):
    scored = {"refiner": [], "assigner": "kmeans", "metric": ["sse", "sum-dist"]}
    return Pipeline(
        n_clusters=n_clusters, options={"kmeans": {"restarts": 20}}, **scored, **arguments
    )


def distances(rows, labels):
    means = np.array([rows[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    return np.linalg.norm(rows - means[labels], axis=1)


def test_raw_kmeans_on_iris():
    scores = kmeans(3).fit(load_iris().data).scores_
    assert (scores["sse"], scores["sum-dist"]) == pytest.approx((78.85, 97.20), abs=0.05)


def test_a_table_counts_in_its_own_units_with_every_copy_and_without_its_identifier():
    frame = load_iris(as_frame=True).data.iloc[[*range(150), *[0] * 40]]
    model = kmeans(3).fit(frame.assign(id=np.arange(190)))
    expected = distances(frame.to_numpy(), model.labels_)
    assert model.scores_["sse"] == pytest.approx(np.sum(expected**2), rel=1e-5)
    assert model.scores_["sum-dist"] == pytest.approx(np.sum(expected), rel=1e-5)


def test_pictures_count_by_their_pixels():
    pictures = np.random.default_rng(0).integers(256, size=(20, 4, 4), dtype=np.uint8)
    model = kmeans(2, encoder="pixels").fit(pictures)
    expected = distances(pictures.reshape(20, -1) / 255, model.labels_)
    assert model.scores_["sum-dist"] == pytest.approx(expected.sum(), rel=1e-5)


@pytest.mark.parametrize("scaling", ["unit_rows", "zscore"])
def test_every_raw_item_counts_whatever_the_encoder_makes_of_it(scaling):
    rows = np.vstack([load_iris().data, 2 * load_iris().data])
    model = kmeans(3, encoder=Columns(scaling=scaling)).fit(rows)
    expected = np.sum(distances(rows, model.labels_) ** 2)
    assert model.scores_["sse"] == pytest.approx(expected, rel=1e-5)


def test_a_loaded_run_says_why_it_has_no_score(tmp_path):
    kmeans(3).fit(load_iris().data).save(tmp_path / "run")
    recut = load(tmp_path / "run").recut(4)
    assert np.isnan(recut.scores_["sse"])
    assert "does not keep the raw input" in " ".join(recut.run_.record()["warnings"])
