import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tests.kernels.cases import assert_ignores_threads, for_any, layouts, widths
from tests.kernels.conftest import slow_if_emulated

from clust.errors import InputError
from clust.kernels import sinkhorn


def assert_like_reference(scores, backend, **options):
    codes = sinkhorn(scores, backend=backend, **options)
    assert codes.dtype == (np.float64 if scores.dtype == np.float64 else np.float32)
    expected = sinkhorn(scores.astype(np.float64), backend="reference", **options)
    assert_allclose(codes, expected, rtol=2e-4, atol=1e-7)
    assert_allclose(codes.sum(axis=1), 1, rtol=1e-5)


def test_a_known_case(backend):
    codes = sinkhorn([[0.1, 0], [0, 0], [0, 0.05]], backend=backend)
    assert_allclose(codes[:, 0], [0.844825, 0.424232, 0.213253], atol=1e-6)


def test_columns_reach_their_mass(backend):
    scores = np.random.default_rng(0).normal(size=(60, 4)) / 10
    codes = sinkhorn(scores, n_iters=60, column_mass=[3, 0, 2, 1], backend=backend)
    assert_allclose(codes.sum(axis=0), [30, 0, 20, 10], rtol=1e-4)


@for_any(
    rows=st.integers(1, 150),
    columns=widths,
    size=st.sampled_from([0, 0.3, 1.4, 20, 1000]),
    n_iters=st.integers(1, 12),
    uneven=st.booleans(),
    layout=layouts,
)
def test_any_shape(tuned, random, rows, columns, size, n_iters, uneven, layout):
    scores = layout(random.uniform(-size, size, (rows, columns)).astype(np.float32))
    mass = random.random(columns) ** 4 if uneven else None
    assert_like_reference(scores, tuned, n_iters=n_iters, column_mass=mass)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_large_scores_and_a_small_epsilon(tuned, dtype):
    scores = np.random.default_rng(0).uniform(-1000, 1000, (16, 3000)).astype(dtype)
    assert_like_reference(scores, tuned, epsilon=1e-3)


@slow_if_emulated
@pytest.mark.parametrize("gap", [1.4, 10])
def test_factors_that_would_overflow(tuned, gap):
    # Nearly all rows want the first column, so the other's factor grows in every iteration.
    scores = np.float32([[gap, -gap]] * 99 + [[-gap, gap]])
    for n_iters in (5, 40, 130):
        assert_like_reference(scores, tuned, n_iters=n_iters)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_scores_that_are_not_finite(backend, bad):
    scores = np.zeros((40, 19), np.float32)
    scores[-1, -1] = bad
    with pytest.raises(InputError, match="NaN"):
        sinkhorn(scores, backend=backend)


@pytest.mark.parametrize(
    "change",
    [
        {"scores": np.ones((0, 2))},
        {"epsilon": 0},
        {"epsilon": np.nan},
        {"n_iters": 0},
        {"tolerance": 0},
        {"column_mass": [1]},
        {"column_mass": [2, -1]},
        {"column_mass": [0, 0]},
    ],
)
def test_wrong_arguments(change):
    with pytest.raises(InputError, match=next(iter(change))):
        sinkhorn(**{"scores": np.ones((3, 2)), **change})


def test_many_blocks_on_any_threads(cpu_level):
    scores = np.random.default_rng(0).random((5000, 500), np.float32)
    assert_ignores_threads(lambda: [sinkhorn(scores), sinkhorn(scores * 9)])
    scores[1000:] *= 9  # The first blocks are mild, the rest are not.
    assert_like_reference(scores[:2100, :40], "cpu")


@pytest.mark.parametrize("shape", [(9, 1024), (9, 1025), (5, 4096), (3, 4097), (2500, 130)])
@pytest.mark.parametrize("size", [0.3, 50])
def test_rows_that_span_many_vectors_or_warps(tuned, shape, size):
    random = np.random.default_rng(0)
    scores, mass = random.uniform(-size, size, shape).astype(np.float32), random.random(shape[1])
    mass[:70], mass[70] = 0, 1e-60
    assert_like_reference(scores, tuned, column_mass=mass)


@pytest.mark.parametrize("size", [0.1, 2])
def test_a_tolerance_stops_early_and_tells_whether_it_was_met(backend, size):
    scores = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32) * size
    given = {"column_mass": [3, 0, 2, 1], "epsilon": 0.05 + size / 4, "backend": backend}
    codes, met, error = sinkhorn(scores, tolerance=0.02, n_iters=10**9, **given)
    assert met
    assert error == pytest.approx(
        np.abs(codes.sum(axis=0)[[0, 2, 3]] * 0.15 / [3, 2, 1] - 1).max(), abs=1e-5
    )
    assert error <= 0.02
    short = sinkhorn(scores, tolerance=0.02, n_iters=1, **given)
    assert not short.met
    assert_allclose(short.codes, sinkhorn(scores, n_iters=1, **given))
