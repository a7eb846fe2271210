from functools import partial

import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors
from tests.kernels.cases import (
    BADLY_SCALED,
    assert_exact,
    assert_ignores_threads,
    blobs,
    for_any,
    layouts,
    widths,
)
from tests.kernels.conftest import slow_if_emulated

from clust.errors import InputError
from clust.kernels import knn_graph

metrics = pytest.mark.parametrize("metric", ["cosine", "euclidean"])


@metrics
def test_agrees_with_scikit_learn(backend, metric):
    x = blobs(150, 40)
    distances, indices = NearestNeighbors(metric=metric).fit(x.astype(float)).kneighbors()
    found = knn_graph(x, 5, metric=metric, backend=backend)
    assert_array_equal(found[0], indices)
    assert_allclose(found[1], distances, rtol=1e-4)


@for_any(
    rows=st.integers(2, 200),
    width=widths,
    k=st.sampled_from([1, 2, 9, 33, 200]),
    asked=st.none() | st.integers(0, 70),
    metric=st.sampled_from(["cosine", "euclidean"]),
    layout=layouts,
)
def test_any_shape(tuned, random, rows, width, k, asked, metric, layout):
    x = layout(blobs(rows, width, random=random))
    queries = None if asked is None else layout(blobs(asked, width, random=random))
    assert_exact(x, min(k, rows - (asked is None)), tuned, queries=queries, metric=metric)


@pytest.mark.parametrize("width", [2, 16, 100, 260])
def test_deep_trees_prune_no_neighbour(cpu_level, width):
    x = blobs(1300, width)
    assert_exact(x, 12, "cpu")
    for k in (1, 12):
        assert_exact(x[:700], k, "cpu", queries=x[700:])


@slow_if_emulated
@pytest.mark.parametrize("k", [1, 30, 300])
def test_many_rows_in_any_order(tuned, k):
    x = blobs(20_000, 6)
    for rows in (x, x[np.argsort(x[:, 0])] * np.float32([100] + [1] * 5)):
        assert_exact(rows, k, tuned, queries=rows[::9999] + np.float32(0.01))


def test_neighbours_too_alike_for_rounded_products(tuned):
    random = np.random.default_rng(0)
    # An arc around the query. Its ends, far from its middle, are rounded most and seem nearest.
    angles, radii = random.uniform(0, 4, 5000), random.normal(1, 1e-4, (5000, 1))
    x = radii * np.column_stack([np.cos(angles), np.sin(angles)])
    assert_exact(x, 5, tuned, queries=np.zeros((1, 2)))


@pytest.mark.parametrize("width", [3, 48])
def test_ties_go_to_the_lower_index(tuned, width):
    x = np.random.default_rng(0).integers(2, size=(200, width))
    for k, queries in ((20, None), (1, 1 - x[:30])):
        found, expected = (
            knn_graph(x, k, queries=queries, metric="euclidean", backend=name)[0]
            for name in (tuned, "reference")
        )
        assert_array_equal(found, expected)


def test_wide_rows_with_ties_and_lone_large_values(cpu_level):
    random = np.random.default_rng(0)
    bits, spikes = random.integers(2, size=(300, 256)), np.zeros((300, 256))
    spikes[np.arange(300), random.integers(8, size=300)] = random.integers(-9, 10, 300)
    for x in (bits, spikes, bits + 4096 * np.sign(spikes) * (np.arange(300) < 20)[:, None]):
        assert_exact(x, 20, "cpu")
    found, expected = (
        knn_graph(bits, 20, metric="euclidean", backend=name)[0] for name in ("cpu", "reference")
    )
    assert_array_equal(found, expected)


@metrics
def test_equal_rows(backend, metric):
    indices, distances = knn_graph(np.full((70, 40), 0.3), 2, metric=metric, backend=backend)
    assert indices.tolist() == [[1, 2], [0, 2]] + [[0, 1]] * 68
    assert not distances.any()


@pytest.mark.parametrize("width", [3, 48, 260])
def test_many_copies_of_a_few_rows(cpu_level, width):
    x = blobs(3, width)[np.random.default_rng(0).choice(3, 1200, p=[0.7, 0.295, 0.005])]
    for k, queries in ((9, None), (70, None), (9, x[:600])):
        found, expected = (
            knn_graph(x, k, queries=queries, backend=name)[0] for name in ("cpu", "reference")
        )
        assert_array_equal(found, expected)


@pytest.mark.parametrize("change", BADLY_SCALED)
def test_badly_scaled_wide_rows(cpu_level, change):
    assert_exact(BADLY_SCALED[change](blobs(100, 260)), 4, "cpu")


@pytest.mark.parametrize("change", BADLY_SCALED)
def test_badly_scaled_values(tuned, change):
    for width in (5, 48):
        x = BADLY_SCALED[change](blobs(100, width))
        assert_exact(x, 4, tuned)
        assert_exact(x[:80], 1, tuned, queries=x[80:])


def test_cosine_ignores_the_length_of_rows(tuned):
    lengths = np.logspace(-30, 30, 90, dtype=np.float32)[:, None]
    assert_exact(blobs(90, 48) * lengths, 4, tuned, metric="cosine")


@pytest.mark.parametrize("width", [2, 16, 64])
def test_zero_rows_are_at_a_right_angle_to_the_rest(backend, width):
    x = np.outer([0, 1, -1, 0], np.ones(width))
    indices, distances = knn_graph(x, 3, backend=backend)
    assert indices[0, 0] == 3
    assert_allclose(distances, [[0, 1, 1], [1, 1, 2], [1, 1, 2], [0, 1, 1]], atol=1e-6)


@metrics
@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e300])
def test_values_that_are_not_finite(backend, metric, bad):
    good, x = blobs(20, 35), blobs(20, 35).astype(float)
    x[7, 34] = bad
    for rows, queries in ((x, None), (x, good), (good, x)):
        with pytest.raises(InputError, match="NaN"):
            knn_graph(rows, 3, queries=queries, metric=metric, backend=backend)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 5}, "4 neighbours that 5 rows"),
        ({"k": 0}, "not 0"),
        ({"k": 1.5}, "whole number"),
        ({"x": np.ones(5)}, "2-D"),
        ({"x": np.ones((5, 0))}, "no columns"),
        ({"x": [["a"], ["b"]]}, "real numbers"),
        ({"queries": np.ones((2, 4))}, r"shape \(2, 3\)"),
        ({"metric": "cosin"}, "Did you mean 'cosine'"),
    ],
)
def test_wrong_arguments(change, message):
    with pytest.raises(InputError, match=message):
        knn_graph(**{"x": np.ones((5, 3)), "k": 1, **change})


@pytest.mark.parametrize("width", [8, 48])
def test_threads_change_nothing(cpu_level, width):
    x = blobs(2500, width).round()
    assert_ignores_threads(lambda: knn_graph(x, 15) + knn_graph(x, 15, queries=x[:900]))


def recall(found, truth):
    return (found[:, :, None] == truth[:, None]).any(axis=1).mean()


@metrics
def test_approximate_search_reaches_its_recall(cpu_level, metric):
    random = np.random.default_rng(0)
    x = np.tanh(random.normal(size=(10_000, 5)) @ random.normal(size=(5, 40)))
    truth, true_distances = knn_graph(x, 10, metric=metric)
    found, distances = knn_graph(x, 10, metric=metric, exact=False)
    assert 0.95 <= recall(found, truth) < 1
    assert_array_equal(distances[found == truth], true_distances[found == truth])
    assert_ignores_threads(lambda: knn_graph(x, 10, metric=metric, exact=False))


def test_approximate_search_is_exact_where_cells_do_not_help():
    x = np.random.default_rng(0).normal(size=(3000, 64))
    assert_array_equal(knn_graph(x, 10, exact=False)[0], knn_graph(x, 10)[0])


@pytest.mark.parametrize("effort", [None, 3])
def test_approximate_queries_do_not_sway_each_other(effort):
    random = np.random.default_rng(0)
    x, queries = np.split(
        np.tanh(random.normal(size=(9000, 5)) @ random.normal(size=(5, 40))), [8000]
    )
    search = partial(knn_graph, x, 10, exact=False, effort=effort)
    found = search(queries=queries)[0]
    assert 0.95 <= recall(found, knn_graph(x, 10, queries=queries)[0]) < 1
    assert_array_equal(search(queries=queries[5:6])[0], found[5:6])
    assert search(queries=queries[:0])[0].shape == (0, 10)


@pytest.mark.parametrize("kind", ["noise", "copies", "strays"])
def test_a_fixed_effort_gives_every_row_k_others_in_order(kind):
    x = np.random.default_rng(0).normal(size=(5000, 24))
    if kind == "copies":
        x[100:] = x[0]
    if kind == "strays":  # Their cells hold fewer than k rows.
        x[::50] *= 1000
    found, distances = knn_graph(x, 10, metric="euclidean", exact=False, effort=1)
    rows = np.arange(len(x))[:, None]
    assert (np.diff(np.sort(np.column_stack([rows, found]))) > 0).all()
    assert (np.diff(distances) >= 0).all()
    assert distances == pytest.approx(np.linalg.norm(x[found] - x[rows], axis=2), rel=1e-4)
