"""What the table encoder does beyond standardising."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.results import said

from clust import Context, Pipeline
from clust.inputs.reading import read_input
from clust.runtime.packing import pack, unpack
from clust_plugins.standard.encoders.tables import evidence
from clust_plugins.standard.encoders.tables.categories import CATEGORY_DISTANCE
from clust_plugins.standard.encoders.tables.encoder import TableEncoder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(frame, **roles):
    """Also checks that the saved encoder gives single new rows their fitted vectors."""
    encoder, context = TableEncoder(), Context()
    table = read_input(pd.DataFrame(frame), **roles).items
    vectors = encoder.fit_transform(table, context)
    loaded = TableEncoder().restore(unpack(*pack(encoder.learned())))
    new = read_input(pd.DataFrame(frame)[3:4], fitted=json.loads(json.dumps(table.remember())))
    assert (loaded.transform(new.items, Context()) == vectors[3]).all()
    return vectors, " ".join(said(context, "note"))


def found(frame, truth):
    model = Pipeline().fit(pd.DataFrame(frame))
    return model.n_clusters_, round(adjusted_rand_score(truth, model.labels_), 1)


def test_segments_that_differ_by_factors_are_found(rng):
    truth = np.repeat(range(4), [500, 300, 150, 50])
    spend = np.array([20, 200, 2000, 30_000])[truth, None] * rng.lognormal(0, 0.4, (1000, 2))
    assert found(spend, truth) == (4, 1.0)


def test_a_long_tail_is_bent_whatever_its_unit_but_far_groups_are_not(rng):
    spend = rng.lognormal(3, 1.5, 500) * (rng.random(500) < 0.8)
    vectors, notes = fit({"spend": spend})
    assert "log-like scale: spend" in notes
    assert np.abs(vectors).max() < 4
    np.testing.assert_allclose(fit({"spend": spend * 100})[0], vectors, atol=2e-6)
    far = rng.normal(5, 1, 500) + rng.choice([0, 50, 60], 500, p=[0.7, 0.15, 0.15])
    assert "log-like" not in fit({"far": far})[1]
    assert "log-like" not in fit({"spend": spend}, column={"spend": "number"})[1]
    assert "log-like" in fit({"far": far}, column={"far": "log"})[1]


def test_counts_are_taken_by_their_rows_total(rng):
    truth = np.arange(300) % 5
    rates = rng.gamma(0.5, 2, 400) * rng.lognormal(0, 0.5, (5, 400))
    counts = rng.poisson(rates[truth] * rng.lognormal(0, 0.7, (300, 1)))
    assert "as counts" in fit(counts)[1]
    assert found(counts, truth) == (5, 1.0)
    model = Pipeline().fit(counts)
    assert adjusted_rand_score(truth, model.labels_) > 0.98
    assert (model.predict(3 * counts[:5]) == model.labels_[:5]).all()
    assert (Pipeline(encoder="none").fit_transform(counts) == counts).all()
    assert "as counts" not in fit(rng.integers(0, 6, (100, 30)) * rng.integers(0, 2, (100, 1)))[1]


@pytest.mark.parametrize(
    "words",
    [
        "Low|Medium|High|Very high",
        "strongly_disagree|disagree|agree|strongly_agree",
        "XS|S|L|XL",
        "Under 18|18-24|25-34|65+",
        "<$900|$900-$5,000|5-20k|over 20k",
    ],
)
def test_ordered_words_are_as_good_as_their_numbers(rng, words):
    ranks = rng.integers(0, 4, 90)
    vectors, notes = fit({"a": np.array(words.split("|"))[ranks], "b": ranks + rng.random(90)})
    assert "ordered categories" in notes
    assert np.corrcoef(vectors.T, ranks)[-1, :2].max() > 0.9999


def test_an_order_may_be_declared_or_come_with_the_frame(rng):
    ranks = rng.integers(0, 3, 60)
    words = pd.Categorical.from_codes(ranks, ["oak", "ash", "elm"], ordered=True)
    expected = fit({"a": ranks})[0]
    assert (fit({"a": words})[0] == expected).all()
    assert (fit({"a": list(words)}, column={"a": "order:Oak,ash,elm"})[0] == expected).all()


@pytest.mark.parametrize(
    ("name", "values", "types"),
    [
        ("pickupHour", range(24), {}),
        ("wind_dir", range(0, 360, 15), {}),
        ("time", [f"{hour}:30" for hour in range(24)], {}),
        ("day", ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], {}),
        ("x", range(10), {"x": "cycle:10"}),
    ],
)
def test_the_ends_of_a_circle_meet(name, values, types):
    vectors = fit({name: list(values) * 3}, column=types)[0][: len(values)]
    steps = np.linalg.norm(vectors - np.roll(vectors, 1, axis=0), axis=1)
    np.testing.assert_allclose(steps, steps[0], atol=1e-4)


@pytest.mark.parametrize("name", ["hours", "orders_per_month", "months", "age"])
def test_an_amount_does_not_wrap(name):
    assert fit({name: list(range(13)) * 3})[0].shape[1] == 1


def test_places_meet_across_the_date_line():
    frame = {"home_lat": [10, 10.5, 10, -40.5, 7.2], "home_lon": [179, -179, 170, 3.5, 99]}
    distances = cdist(*[fit(frame)[0]] * 2)
    assert distances[0, 1] < distances[0, 2] / 4


def test_a_fact_that_many_columns_repeat_counts_once(rng):
    offline = np.arange(2000) % 4 == 0
    extras = {
        f"e{at}": np.where(offline, "offline", rng.choice(["y", "n"], 2000)) for at in range(7)
    }
    vectors, notes = fit(extras)
    apart = np.linalg.norm(vectors[offline].mean(axis=0) - vectors[~offline].mean(axis=0))
    assert 0.8 * CATEGORY_DISTANCE < apart < 1.1 * CATEGORY_DISTANCE
    assert "Counted once, as they repeat each other: e0 (offline)" in notes
    metres, other = rng.normal(size=(2, 300))
    once = pdist(fit({"m": metres, "b": other})[0])
    np.testing.assert_allclose(
        pdist(fit({"m": metres, "ft": 3 * metres, "b": other})[0]), once, atol=1e-4
    )


def test_columns_of_noise_do_not_hide_groups_unless_the_user_picks_them(rng):
    truth = np.arange(300) % 3
    points = rng.normal(size=(300, 22))
    points[:, :2] += np.array([[0, 0], [8, 0], [0, 8]])[truth]
    frame = pd.DataFrame(points).add_prefix("c").assign(sex=rng.choice(["f", "m"], 300))
    assert found(frame, truth) == (3, 1.0)
    assert "Turned down" not in fit(frame, columns=["c0", "c1", "c2"])[1]
    assert "Turned down" not in fit(frame.iloc[:, 2:])[1]


def test_a_weight_scales_its_column(rng):
    frame = {"a": rng.normal(size=50), "b": rng.normal(size=50)}
    spreads = fit(frame, column={"b": "weight:3"})[0].std(axis=0)
    np.testing.assert_allclose(sorted(spreads), [1, 3], atol=1e-4)


def test_vectors_count_by_direction_and_outweigh_a_rating(rng):
    truth = np.arange(90) % 3
    vectors = (rng.normal(size=(3, 64))[truth] + rng.normal(size=(90, 64))) * rng.lognormal(
        size=(90, 1)
    )
    frame = {"stars": rng.integers(1, 6, 90), "embedding": [str(row) for row in vectors.tolist()]}
    assert found(frame, truth) == (3, 1.0)
    labels = KMeans(3, n_init=3, random_state=0).fit_predict(fit(frame, columns=list(frame))[0])
    assert adjusted_rand_score(truth, labels) == 1


def test_thousands_of_cities_are_a_category(rng):
    cities = np.char.add("city ", (np.arange(24_000) % 2000).astype(str))
    vectors, notes = fit(
        {"city": cities, "x": rng.normal(size=24_000)}, column={"x": "weight:1e-6"}
    )
    assert "as categories: city" in notes
    assert np.abs(vectors[0] - vectors[2000]).max() < 1e-4
    assert pdist(vectors[:200]).mean() == pytest.approx(CATEGORY_DISTANCE, abs=0.02)


def test_the_steps_of_a_rating_are_no_groups(rng):
    truth = np.arange(600) % 3
    centres = np.array([[0.5, 0.5, 2, 3.5], [2, 3.5, 0.5, 2], [3.5, 2, 3.5, 0.5]])
    answers = rng.normal(centres[truth], 0.6).round().clip(0, 4)
    assert found(np.c_[answers, rng.integers(0, 5, (600, 3))], truth) == (3, 1.0)
    assert np.diff(np.unique(fit({"a": truth})[0])) == pytest.approx(CATEGORY_DISTANCE, abs=1e-5)


def test_many_cities_are_a_category_beside_few_values_and_alone(rng):
    cities = np.char.add("city ", (np.arange(6000) % 200).astype(str))
    assert "as categories: city" in fit({"city": cities, "stars": rng.integers(1, 6, 6000)})[1]
    assert "as categories: city" in fit({"city": cities})[1]


def test_text_that_is_left_out_comes_with_the_way_to_use_it(rng):
    numbers = {f"x{at}": rng.normal(size=40) for at in range(12)}
    remarks = [f"parcel {at} came late" for at in range(40)]
    assert "give --columns 'my remark'" in fit(numbers | {"my remark": remarks})[1]


def test_many_categories_are_compared_without_holding_all_their_pairs(rng, monkeypatch):
    letters = (rng.integers(3, size=(200, 60)) + rng.integers(20, size=(200, 1))) % 20
    table = read_input(pd.DataFrame(np.array([*"ACDEFGHIKLMNPQRSTVWY"])[letters])).items
    at_once = TableEncoder().fit_transform(table, Context())
    monkeypatch.setattr(evidence, "_PAIRS", 1 << 15)
    tracemalloc.start()
    in_strips = TableEncoder().fit_transform(table, Context())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * at_once.shape[1] ** 2
    np.testing.assert_array_equal(in_strips, at_once)
