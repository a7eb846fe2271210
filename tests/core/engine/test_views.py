import json
import pickle

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.results import blobs, clust, read_rows, write_pictures
from tests.fixtures.tiny_weights import write_dinov2

from clust import Encoder, InputError, Pipeline, UnreadableItemError, load
from clust.algorithms.views import weighed
from clust.engine.config import Config
from clust.engine.views import main_view
from clust.io.cache_store import cache_entries

RNG = np.random.default_rng(0)
TRUTH = np.arange(200) % 4
#: Each half tells only two kinds apart, in units of its own.
HALVES = np.hstack(
    [
        RNG.normal(size=(200, 8)) + 4 * (TRUTH % 2)[:, None],
        1000 * (RNG.normal(size=(200, 8)) + 4 * (TRUTH // 2)[:, None]),
    ]
)


class Left(Encoder):
    accepts = ("vectors",)

    def transform(self, items, context):
        return items.values[:, :8]


class Right(Encoder):
    accepts = ("vectors",)

    def transform(self, items, context):
        return items.values[:, 8:]


def test_two_views_find_what_neither_does_alone_and_are_saved(tmp_path):
    model = Pipeline(encoder=[Left(), Right()], n_clusters=4).fit(HALVES[:160])
    assert adjusted_rand_score(TRUTH[:160], model.labels_) == 1
    model.save(tmp_path / "run")
    weights = json.loads((tmp_path / "run/run.json").read_text())["views"]
    assert weights == pytest.approx({"Left": 0.5, "Right": 0.5}, abs=0.3)
    loaded = load(tmp_path / "run", components=[Left, Right])
    for each in (model, loaded, pickle.loads(pickle.dumps(model))):
        assert np.array_equal(each.predict(HALVES), np.tile(model.labels_[:4], 50))
    assert loaded.recut(2).n_clusters_ == 2
    fitted = loaded.run_.model
    encoder, rows = main_view(fitted.plan.encoder.component, fitted.encoded.values)
    own = HALVES[fitted.rows.first, :8] if type(encoder) is Left else HALVES[fitted.rows.first, 8:]
    assert rows == pytest.approx(own, abs=1e-5 * np.abs(own).max())


@pytest.mark.parametrize("width", [1, 2, 300])
def test_a_view_of_noise_counts_for_next_to_nothing(width):
    grouped, noise = blobs([40] * 8, spread=1)[0], RNG.normal(size=(320, width))
    assert weighed([(grouped, "euclidean"), (noise, "euclidean")])[1].weight < 0.03


def test_weights_ignore_order_and_copies():
    rows = np.r_[np.arange(200)[::-1], [3] * 50]
    first, second = (
        weighed([(x[:, :8], "euclidean"), (x[:, 8:], "cosine")]) for x in (HALVES, HALVES[rows])
    )
    assert [view.weight for view in first] == [view.weight for view in second]
    assert np.array_equal(first[1](HALVES[:, 8:]), second[1](HALVES[:, 8:]))


@pytest.mark.parametrize("count", [1, 3, 40])
def test_few_or_equal_rows_share_equally(count):
    views = weighed([(np.ones((count, 4)), "cosine"), (np.ones((count, 2)), "euclidean")])
    assert [view.weight for view in views] == [0.5, 0.5]


def test_the_command_repeats_the_encoder_and_each_view_has_its_cache(tmp_path):
    folder = write_pictures(tmp_path / "in", [f"{at:02}.png" for at in range(12)])
    (folder / "05-broken.png").write_text("no picture")
    write_dinov2(weights := tmp_path / "weights")
    run, given = tmp_path / "run", ["-k", 2, "--set", f"dinov2.weights={weights}"]
    assert clust("pipeline", folder, "--encoder", "dinov2", *given, "--out", tmp_path / "one") == 0
    cached = [entry for entry in cache_entries() if "dinov2" in entry.settings]
    views = "--encoder", "pixels", "--encoder", "dinov2"
    assert clust("pipeline", folder, *views, *given, "--out", run) == 0
    assert [entry for entry in cache_entries() if "dinov2" in entry.settings] == cached
    moved = f"dinov2.weights={weights.rename(tmp_path / 'moved')}"
    assert clust("predict", run, folder, "--set", moved, "--out", tmp_path / "new.csv") == 0
    for file in (run / "labels.csv", tmp_path / "new.csv"):
        assert adjusted_rand_score([row["cluster"] for row in read_rows(file)], [0, 1] * 6) == 1
    assert clust("recut", run, "-k", 3, "--out", tmp_path / "three") == 0
    assert load(tmp_path / "three").encoder == ["pixels", "dinov2"]


def test_what_a_later_view_cannot_read_is_left_out_of_all(tmp_path):
    class Fussy(Encoder):
        accepts = ("images",)

        def transform(self, items, context):
            opened = items.open

            def choosy(row):
                if items.names[row] == "2.png":
                    raise UnreadableItemError("not for this one")
                return opened(row)

            items.open = choosy
            return np.array(list(items.read(lambda picture: picture.getpixel((0, 0)))), float)

    folder = write_pictures(tmp_path, [f"{at}.png" for at in range(8)])
    with pytest.warns(match="2.png: not for this one"):
        labels = Pipeline(encoder=["pixels", Fussy()], n_clusters=2).fit(folder).labels_
    assert labels.tolist() == [1, 0, -1, 0, 1, 0, 1, 0]


def test_missing_weights_of_the_second_default_view_point_at_the_first(tmp_path):
    folder = write_pictures(tmp_path / "in", ["a.png", "b.png"])
    options = {"dinov2": {"weights": write_dinov2(tmp_path / "w")}, "siglip": {"weights": "gone"}}
    with pytest.raises(InputError, match=r"gone has no .* give --encoder dinov2\.$"):
        Pipeline(options=options).fit(folder)


def test_settings_name_views_for_all_inputs_or_for_one_kind():
    assert Config.parse({"encoder": ["a", "b"]}).encoder == ("a", "b")
    assert Config.parse({"encoder": {"images": ["a", "b"], "table": ["c"]}}).encoder == {
        "images": ("a", "b"),
        "table": "c",
    }
    with pytest.raises(InputError, match="names a twice"):
        Config.parse({"encoder": ["a", "a"]})
    with pytest.raises(InputError, match="pixels takes images, not an array"):
        Pipeline(encoder=[Left(), "pixels"]).fit(HALVES)
