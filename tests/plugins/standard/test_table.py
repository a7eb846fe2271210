import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.results import said

from clust import Context, InputError, Table, Vectors
from clust.inputs.reading import read_input
from clust_plugins.standard.encoders.tables.categories import CATEGORY_DISTANCE
from clust_plugins.standard.encoders.tables.encoder import TableEncoder

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3)) * [1, 50, 0.01] + [0, 1000, 5]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
    count=RNG.poisson(2, 200),
    kind=RNG.choice(["red", "green", "blue"], 200),
    day=np.datetime64("2024-01-01") + RNG.integers(0, 900, 200).astype("m8[D]"),
)


def fit(frame, columns=None, **options):
    encoder, context = TableEncoder(**options), Context()
    vectors = encoder.fit_transform(read_input(frame, columns=columns).items, context)
    return encoder, vectors, " ".join(said(context, "note"))


def encoded(frame, **options):
    return fit(frame, **options)[1]


def apply(encoder, frame):
    return encoder.transform(read_input(frame).items, Context())


def test_plain_numbers_are_standardised():
    vectors = encoded(X)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(pdist(vectors), pdist(X / X.std(axis=0)), atol=1e-5)
    assert (vectors == encoded(FRAME[["a", "b", "c"]])).all()


@pytest.mark.parametrize("variance", [1.0, 0.9])
@given(factor=st.floats(1e-6, 1e6), shift=st.floats(-300, 300), seed=st.integers(0, 99))
def test_units_copies_and_order_change_nothing(variance, factor, shift, seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.r_[:200, rng.integers(0, 5, 300)])
    changed = FRAME.assign(b=(FRAME["b"] + shift) * factor, count=FRAME["count"] * factor)
    changed = changed.iloc[rows, rng.permutation(6)]
    assert (encoded(changed, variance=variance) == encoded(FRAME, variance=variance)[rows]).all()


def test_useless_columns_are_left_out_and_named():
    extra = FRAME.assign(
        customerID=RNG.integers(0, 10**6, 200),
        line=RNG.permutation(300)[:200],
        remark=[f"text {row % 150}" for row in range(200)],
        same="x",
        nothing=np.nan,
    )
    _, vectors, notes = fit(extra)
    assert (vectors == encoded(FRAME)).all()
    assert notes == (
        "Columns left out: customerID (identifier); line (counts the rows); remark (identifier or "
        "free text); same (constant); nothing (empty). Columns used as numbers: a, b, c, count. "
        "Columns used as categories: kind. Columns used as dates: day."
    )


def test_a_chosen_column_is_used():
    frame = FRAME.assign(id=range(200))
    assert fit(frame, columns=["a", "id"])[1].shape == (200, 2)


def test_gaps_and_infinity_get_the_median():
    _, vectors, notes = fit(pd.DataFrame({"a": [1, 2, 9, np.nan, np.inf], "b": np.nan}))
    assert vectors[1] == vectors[3] == vectors[4]
    assert "median: a (2)" in notes


@pytest.mark.parametrize("values", [["x", "y"], [True, False], [0, 1000]])
def test_two_values_lie_a_fixed_distance_apart_however_rare(values):
    frame = FRAME[["a"]].assign(flag=[values[0]] + [values[1]] * 199)
    encoder = fit(frame)[0]
    pair = apply(encoder, pd.DataFrame({"a": 0, "flag": values}))
    assert pdist(pair)[0] == pytest.approx(CATEGORY_DISTANCE, abs=1e-5)


def test_a_wild_value_stays_outermost_without_squashing_the_rest():
    vectors = encoded(np.r_[X[:, :1], [[1e12]]])
    assert vectors[:-1].std() == pytest.approx(1, abs=1e-4)
    assert vectors[:-1].max() + 3 < vectors[-1, 0] < 12


def test_a_nearly_constant_column_stays_small():
    frame = FRAME[["a"]].assign(rare=[5, 6, 7] + [0] * 197)
    assert np.abs(encoded(frame)).max() < 4


@pytest.mark.parametrize(
    ("data", "distinct"),
    [
        ({"a": [1.5], "b": ["x"]}, 1),
        ({"a": [1.5] * 400}, 1),
        ({"a": list("vwxyz") * 80}, 5),
        ({"a": range(100)}, 100),
    ],
)
def test_degenerate_tables_keep_their_distinct_rows(data, distinct):
    for variance in (1.0, 0.95):
        vectors = encoded(pd.DataFrame(data), variance=variance)
        assert np.isfinite(vectors).all()
        assert len(np.unique(vectors, axis=0)) == distinct


def test_identifiers_alone_are_refused():
    with pytest.raises(InputError, match=r"No column can be clustered by: name \(identifier"):
        fit(pd.DataFrame({"name": [f"person {row}" for row in range(99)]}))


def test_variance_keeps_the_leading_components():
    copies = np.c_[X[:, :2], X[:, :2] * 3 + 1]
    reduced = encoded(copies, variance=0.95)
    assert reduced.shape == (200, 2)
    np.testing.assert_allclose(pdist(reduced), pdist(encoded(copies)), atol=1e-4)


@pytest.mark.parametrize("variance", [1.0, 0.9])
def test_saved_state_encodes_single_rows_by_name(variance):
    encoder, vectors, _ = fit(FRAME, variance=variance)
    loaded = TableEncoder(variance=variance)
    for name, value in vars(encoder).items():
        stored = value if isinstance(value, np.ndarray) else json.loads(json.dumps(value))
        setattr(loaded, name, stored)
    new = FRAME.assign(kind=FRAME["kind"].str.upper(), extra=1).iloc[:, ::-1]
    new = new.rename(columns=str.title)
    assert (apply(loaded, new) == vectors).all()
    assert (apply(loaded, new[7:8]) == vectors[7]).all()


def test_a_new_category_counts_as_a_blank():
    encoder, context = fit(FRAME)[0], Context()
    vectors = encoder.transform(Table(FRAME[:3].assign(kind="pink")), context)
    assert (vectors == apply(encoder, FRAME[:3].assign(kind=None))).all()
    assert said(context, "note") == ["Blank, rare or new categories count as neutral: kind (3)."]


def test_categories_that_look_like_numbers_in_new_rows_still_match():
    frame = FRAME.assign(kind=["1", "2", "many", "few"] * 50)
    encoder, vectors, _ = fit(frame)
    assert (apply(encoder, frame[:2]) == vectors[:2]).all()


def test_arrays_match_by_position():
    encoder, vectors, _ = fit(FRAME[["a", "b", "c"]])
    assert (encoder.transform(Vectors(X), Context()) == vectors).all()
    with pytest.raises(InputError, match="fitted on 3 columns, but the input has 2"):
        encoder.transform(Vectors(X[:, :2]), Context())


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (FRAME.drop(columns="b"), "lacks columns that the model uses: b"),
        (FRAME.assign(a="tall"), "'a' held numbers .* such as 'tall'"),
        (FRAME.assign(day=45000), "'day' held dates .* now holds numbers"),
        (FRAME[:1].assign(b="1,050"), "decimals or thousands"),
        (FRAME[:1].assign(day="01/02/2024"), "day or the month"),
    ],
)
def test_new_rows_that_do_not_fit_name_the_cause(new, cause):
    with pytest.raises(InputError, match=cause):
        apply(fit(FRAME)[0], new)


def test_a_doubt_about_units_alone_does_not_stop_a_fit():
    grams = pd.DataFrame({"mass": [3750, 4200, 5125]})
    assert (encoded(grams.map("{:,}".format)) == encoded(grams)).all()


def test_island_and_sex_do_not_hide_the_species(shared_data):
    dataset = read_input(shared_data / "tables/penguins.csv", labels="species")
    vectors = TableEncoder().fit_transform(dataset.items, Context())
    labels = KMeans(3, n_init=10, random_state=0).fit_predict(vectors)
    assert adjusted_rand_score(dataset.truth, labels) > 0.7


@pytest.mark.parametrize("rows", [2, 4, 30, 50, 60])
def test_text_that_never_repeats_is_no_category(rows):
    names = pd.DataFrame({"name": [f"n{row}" for row in range(rows)]})
    for frame in (names, names.assign(id=range(rows))):
        with pytest.raises(InputError, match="No column can be clustered by"):
            fit(frame)
    assert encoded(names.assign(a=X[:rows, 0])).shape == (rows, 1)


@pytest.mark.parametrize(
    ("name", "width"),
    [(name, 1) for name in ("customer", "order_no", "Invoice Number", "PolicyNo", "SKU")]
    + [(name, 2) for name in ("price", "customers", "order_total", "number_sold", "casino")],
)
def test_shuffled_whole_numbers_are_identifiers_by_name(name, width):
    numbers = 10_000 + np.random.default_rng(0).permutation(90_000)[:200]
    assert encoded(FRAME[["a"]].assign(**{name: numbers})).shape[1] == width


@pytest.mark.parametrize(("name", "width"), [("line", 1), ("unit price", 2), ("dose_mg", 2)])
def test_a_measurement_may_fill_its_range(name, width):
    numbers = 5 * np.random.default_rng(0).permutation(200)
    assert encoded(FRAME[["a"]].assign(**{name: numbers})).shape[1] == width
