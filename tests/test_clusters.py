"""What the default pipeline must find, on inputs that trip similar tools."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as ari
from tests.fixtures.results import blobs

from clust import ClustNote, ClustWarning, InputError, Pipeline


def fit(x, y=None, **arguments):
    return Pipeline(**arguments).fit(x, y)


def overlapping_unit_vectors(count=3000, width=384, groups=10):
    x, truth = blobs([count // groups] * groups, width, spread=0.25)
    return x / np.linalg.norm(x, axis=1, keepdims=True), truth


def test_scattered_points_get_labels_and_leave_the_blobs_whole():
    x, truth = blobs([200] * 3)
    scattered = np.random.default_rng(1).uniform(-30, 30, (30, 32))
    labels = fit(np.vstack([x, scattered])).labels_
    assert len(labels) == 630
    assert labels.min() == 0
    assert ari(truth, labels[:600]) == 1


def test_overlapping_groups_of_unit_vectors_are_found():
    x, truth = overlapping_unit_vectors()
    model = fit(x)
    assert model.run_.record()["distance"] == "cosine"
    assert model.n_clusters_ == 10
    assert ari(truth, model.labels_) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_one_distant_row_does_not_split_the_rest(seed):
    x = 1 + np.random.default_rng(seed).normal(size=(13, 32)) * 1e-3
    x[12] = 50
    assert len(set(fit(x).labels_[:12])) == 1


@pytest.mark.parametrize("width", [1, 2, 8, 128])
@pytest.mark.parametrize("stretched", [False, True])
def test_one_gaussian_is_one_cluster(width, stretched):
    x = np.random.default_rng(width).normal(size=(1000, width))
    model = fit(x / np.arange(1, width + 1) if stretched else x)
    assert (model.n_clusters_, model.levels_) == (1, [])
    assert model.run_.record()["scores"]["silhouette"] is None


@pytest.mark.parametrize("draw", ["uniform", "lognormal"])
@pytest.mark.parametrize("width", [2, 30])
def test_a_cloud_without_groups_is_not_cut_into_cells(draw, width):
    assert fit(getattr(np.random.default_rng(0), draw)(size=(1000, width))).n_clusters_ == 1


@pytest.mark.parametrize(("count", "size"), [(20, 100), (60, 50), (37, 10), (4, 5)])
def test_many_blobs(count, size):
    x, truth = blobs([size] * count)
    assert ari(truth, fit(x).labels_) == 1


def test_a_count_at_the_bound_warns():
    with pytest.warns(ClustWarning, match="bound"):
        assert fit(blobs([30] * 20)[0], n_clusters=(2, 8)).n_clusters_ == 8


def test_families_are_a_coarser_level():
    x, truth = blobs([60] * 12, spread=3)
    family = truth // 4
    model = fit(x + np.random.default_rng(5).normal(size=(3, 32))[family] * 20)
    assert ari(truth, model.labels_) == 1
    assert 3 in model.levels_
    assert ari(family, model.recut(3).labels_) == 1


@pytest.mark.parametrize("asked", [1, 3, (7, 7), 40])
def test_a_given_count_is_exact(asked):
    labels = fit(blobs([100] * 5)[0], n_clusters=asked).labels_
    assert set(labels) == set(range(np.max(asked)))
    assert (np.diff(np.bincount(labels)) <= 0).all()
    assert np.bincount(labels).min() >= 5 or asked == 40


@pytest.mark.parametrize("width", [2, 32, 512])
@pytest.mark.parametrize("sizes", [[2000, 200, 50, 20], [3000, 30], [3000] + [20] * 5])
def test_small_groups_survive_beside_large_ones(sizes, width):
    x, truth = blobs(sizes, width, spread=15 if width == 2 else 3)
    model = fit(x)
    assert model.n_clusters_ == len(sizes)
    assert ari(truth, model.labels_) > 0.95
    assert ari(truth, fit(x, n_clusters=len(sizes)).labels_) > 0.95


@pytest.mark.parametrize("width", [2, 64, 1500])
def test_points_are_not_compared_by_direction(width):
    truth = np.repeat(np.arange(3), 100)
    model = fit(np.random.default_rng(0).normal(size=(300, width)) + 10 * truth[:, None] + 10)
    assert model.run_.record()["distance"] == "euclidean"
    assert ari(truth, model.labels_) == 1


def test_embeddings_are_compared_by_direction():
    x, truth = overlapping_unit_vectors(1000)
    model = fit(x * np.random.default_rng(0).uniform(0.5, 2, (1000, 1)))
    assert model.run_.record()["distance"] == "cosine"
    assert ari(truth, model.labels_) > 0.9


@pytest.mark.parametrize("scale", [1e-20, 1e9])
def test_neither_scale_nor_offset_matters(scale):
    x, truth = blobs([50] * 3, 4)
    assert ari(truth, fit((x + 1e5) * scale).labels_) == 1


@pytest.mark.parametrize(
    "shape",
    [
        make_moons(800, noise=0.05, random_state=0),
        make_circles(800, noise=0.04, factor=0.5, random_state=0),
    ],
)
def test_cleanly_separated_groups_may_have_any_shape(shape):
    assert ari(shape[1], fit(shape[0]).labels_) == 1


@pytest.mark.parametrize("distinct", [1, 2, 3, 5, 25])
def test_rows_that_only_repeat_are_their_own_clusters(distinct):
    truth = np.arange(400 * distinct) % distinct
    model = fit(np.random.default_rng(0).normal(size=(distinct, 32))[truth])
    assert model.n_clusters_ == distinct
    assert ari(truth, model.labels_) == 1
    assert (model.duplicate_of_[distinct:] == truth[distinct:]).all()


def test_a_stray_among_repeated_rows_joins_one_of_them():
    truth = np.arange(900) % 3
    x = np.eye(3)[truth]
    x[0, 1] = 0.3
    assert ari(truth, fit(x).labels_) == 1


@pytest.mark.parametrize("copies", [1, 5, 50])
def test_copies_do_not_split_real_groups(copies):
    x, truth = blobs([6] * 3)
    assert ari(np.tile(truth, copies), fit(np.tile(x, (copies, 1))).labels_) == 1


def test_copies_count_towards_min_size():
    x = np.repeat(blobs([60, 30, 10])[0], 10, axis=0)
    assert np.bincount(fit(x, min_size=50).labels_).tolist() == [600, 300, 100]


@pytest.mark.parametrize("size", [2, 3, 4])
def test_a_given_count_may_need_a_very_small_group(size):
    x, truth = blobs([300, 300, size])
    assert ari(truth, fit(x, n_clusters=3).labels_) == 1


def test_recut_to_the_same_count_keeps_the_model():
    x = load_digits().data
    model = fit(x[:600], refiner="none", assigner="kmeans", n_clusters=10)
    assert (model.recut(10).predict(x[600:]) == model.predict(x[600:])).all()


def test_unrelated_categories_and_ratings_do_not_shatter_a_table():
    x, truth = blobs([200] * 3, 2, spread=20)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(
        sex=rng.choice(["m", "f"], 600),
        region=rng.choice(list("nesw"), 600),
        stars=rng.integers(1, 6, 600),
    )
    model = fit(frame)
    assert ari(truth, model.labels_) > 0.98
    assert (model.predict(frame[::-1]) == model.labels_[::-1]).all()


def test_categories_that_agree_form_groups():
    rng, truth = np.random.default_rng(0), np.arange(600) % 4
    codes = np.where(rng.random((600, 5)) < 0.15, rng.integers(4, size=(600, 5)), truth[:, None])
    assert ari(truth, fit(pd.DataFrame(np.array(list("abcd"))[codes])).labels_) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_whole_numbers_are_a_scale_and_not_groups(seed):
    noise, truth = np.random.default_rng(seed).normal(size=(400, 1)), np.arange(400) % 2
    assert ari(truth, fit((25 + 35 * truth[:, None] + 3 * noise).round()).labels_) == 1
    assert fit((5 + 1.5 * noise).round()).n_clusters_ == 1


def test_unscaled_columns_get_a_note_and_no_splinters():
    model = fit(load_wine().data)
    assert model.n_clusters_ <= 4
    assert "--encoder table" in model.run_.record()["notes"][0]


def test_four_far_items_that_keep_together_are_a_group():
    x, truth = blobs([200, 4], spread=50)
    assert ari(truth, fit(x).labels_) == 1


def test_a_dozen_embeddings_can_show_groups():
    x, truth = blobs([6, 6], 384, spread=0.5)
    assert ari(truth, fit(x, distance="cosine").labels_) == 1


def test_copies_and_order_change_nothing():
    x = overlapping_unit_vectors(600, 64, 6)[0]
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.r_[np.arange(600), rng.integers(100, size=900)])
    assert ari(fit(x).labels_[rows], fit(x[rows]).labels_) == 1


def test_a_tables_units_change_nothing():
    frame = pd.DataFrame(load_wine().data).add_prefix("c")
    units = 10.0 ** np.random.default_rng(0).integers(-4, 5, frame.shape[1])
    assert (fit(frame).labels_ == fit(frame * units + 7).labels_).all()


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 10, 17])
@pytest.mark.parametrize("width", [1, 384])
def test_tiny_inputs_get_labels_quietly(count, width):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", ClustNote)
        model = fit(np.random.default_rng(count).normal(size=(count, width)))
    assert set(model.labels_) == set(range(model.n_clusters_))
    assert len(model.labels_) == count
    assert np.isfinite(model.outlier_).all()


def test_no_items_is_an_error():
    with pytest.raises(InputError):
        fit(np.empty((0, 4)))


def test_no_more_clusters_than_distinct_rows():
    x = np.tile(np.random.default_rng(0).normal(size=(5, 32)), (2, 1))
    assert fit(x, n_clusters=5).n_clusters_ == 5
    with pytest.raises(InputError, match="6 clusters of 5 distinct"):
        fit(x, n_clusters=6)


@pytest.mark.parametrize("assigner", ["tree", "kmeans"])
def test_min_size_is_honoured(assigner):
    x, truth = blobs([300, 200, 50, 20])
    labels = fit(x, min_size=60, assigner=assigner).labels_
    assert np.bincount(labels).min() >= 60
    assert ari(truth[:500], labels[:500]) == 1


def test_min_size_and_k_hold_together():
    sizes = np.bincount(fit(blobs([300, 200, 20])[0], min_size=40, n_clusters=4).labels_)
    assert len(sizes) == 4
    assert sizes.min() >= 40
    with pytest.raises(InputError, match="4 clusters of at least 200"):
        fit(blobs([300, 200, 20])[0], min_size=200, n_clusters=4)


@pytest.mark.parametrize(
    "arguments", [{}, {"refiner": "layout", "assigner": "kmeans", "n_clusters": 9}]
)
def test_a_seed_gives_the_same_search_on_any_threads(arguments):
    x = overlapping_unit_vectors(5000, 96)[0]
    first, *others = (fit(x, threads=threads, **arguments) for threads in (1, 2, 3))
    for other in others:
        assert (other.labels_ == first.labels_).all()
        assert pd.DataFrame(other.run_.trials).equals(pd.DataFrame(first.run_.trials))


def test_true_labels_never_steer_the_default_search():
    x, truth = load_digits(return_X_y=True)
    x, truth = x[:600], truth[:600]
    plain = fit(x)
    for given in (truth, np.random.default_rng(0).permutation(truth)):
        scored = fit(x, given)
        assert (scored.labels_ == plain.labels_).all()
        assert pd.DataFrame(scored.run_.trials).equals(pd.DataFrame(plain.run_.trials))
        assert scored.scores_["ari"] == pytest.approx(ari(given, plain.labels_))
        assert not scored.run_.record()["label_tuned"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_100_000_rows_need_no_square_array(tmp_path):
    x, truth = blobs([5000] * 20, 64)
    np.save(tmp_path / "x.npy", x.astype(np.float32))
    # The system's figure for a process of its own, which counts what C++ allocates.
    code = """
import numpy, clust
numpy.save("labels.npy", clust.Pipeline().fit(numpy.load("x.npy")).labels_)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    peak_kb = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert ari(truth, np.load(tmp_path / "labels.npy")) == 1
    assert x.nbytes / 2 < int(peak_kb) * 1024 < 1.2e9


def test_real_embeddings(shared_data):
    stored = np.load(shared_data / "embeddings" / "cifar10_small.npz")
    first, second = (fit(stored["x"], random_state=seed) for seed in (0, 1))
    assert first.run_.record()["distance"] == "cosine"
    assert ari(stored["y"], first.labels_) > 0.82
    assert ari(first.labels_, second.labels_) > 0.9
