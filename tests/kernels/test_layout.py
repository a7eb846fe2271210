import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tests.kernels.cases import for_any, layouts

from clust.errors import InputError
from clust.kernels import layout_epochs


def problem(random, count, width):
    """With lone points, loops and repeated edges."""
    starts = np.concatenate([[0], random.integers(6, size=count).cumsum()])
    return {
        "positions": 3 * random.standard_normal((count, width), np.float32),
        "starts": starts,
        "targets": random.integers(count, size=starts[-1]),
        "weights": random.random(starts[-1]),
    }


@for_any(
    count=st.integers(1, 300),
    width=st.sampled_from([1, 2, 15, 16, 17, 40]),
    epochs=st.integers(1, 3),
    seed=st.sampled_from([0, 7, 2**62]),
    layout=layouts,
)
def test_any_shape(tuned, random, count, width, epochs, seed, layout):
    given = problem(random, count, width)
    given["positions"] = layout(given["positions"])
    # Strong pushes between near points would blow rounding up.
    found, expected = (
        layout_epochs(**given, epochs=epochs, repulsion=0.02, seed=seed, backend=name)
        for name in (tuned, "reference")
    )
    assert found.dtype == np.float32
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("width", [3, 20])
def test_pushes_come_from_the_same_points(tuned, width):
    given = problem(np.random.default_rng(0), 50, width)
    given["positions"] /= width
    found, expected, other = (
        layout_epochs(**given, epochs=2, repulsion=0.1, seed=seed, backend=name)
        for name, seed in ((tuned, 2**62), ("reference", 2**62), ("reference", 1))
    )
    assert np.abs(found - expected).max() < 1e-4 < 0.01 < np.abs(other - expected).max()


def test_no_epochs_give_a_copy(backend):
    given = problem(np.random.default_rng(0), 9, 2)
    found = layout_epochs(**given, epochs=0, backend=backend)
    assert_array_equal(found, given["positions"])
    assert not np.shares_memory(found, given["positions"])


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("positions", np.nan, "NaN"),
        ("weights", np.inf, "NaN"),
        ("starts", -1, "starts"),
        ("starts", 2**40, "starts"),
        ("targets", -1, "targets.*between 0 and 8"),
        ("targets", 9, "targets.*between 0 and 8"),
    ],
)
def test_bad_values(backend, name, bad, message):
    given = problem(np.random.default_rng(0), 9, 2)
    given[name][-1] = bad
    with pytest.raises(InputError, match=message):
        layout_epochs(**given, epochs=2, backend=backend)
