import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tests.kernels.cases import assert_ignores_threads, blobs, for_any, layouts, widths

from clust.errors import InputError
from clust.kernels import center_update


def assert_like_reference(backend, *arguments):
    found, expected = (
        center_update(*arguments, rate=0.3, backend=b) for b in (backend, "reference")
    )
    for one, truth in zip(found, expected, strict=True):
        assert_allclose(one, truth, rtol=1e-5, atol=1e-6 * np.abs(truth).max())
        assert one.dtype == np.float32


def test_a_case_worked_by_hand(backend):
    centers = np.float32([[0, 0], [4, 2], [9, 9]])
    loss, gradient, moved = center_update(
        [[0, 0], [2, 0], [4, 4]], [0, 0, 1], centers, backend=backend
    )
    assert loss == pytest.approx(4 / 3)
    assert_allclose(gradient, [[0, 0], [2 / 3, 0], [0, 2 / 3]])
    assert_allclose(moved, [[1 / 3, 0], [4, 2.5], [9, 9]])
    assert centers.tolist() == [[0, 0], [4, 2], [9, 9]]


@for_any(
    rows=st.integers(1, 600),
    width=widths,
    count=st.sampled_from([1, 3, 50]),
    scale=st.sampled_from([1e-15, 1, 1e15]),
    layout=layouts,
)
def test_any_shape(tuned, random, rows, width, count, scale, layout):
    x, centers = (layout(blobs(n, width, random=random) * np.float32(scale)) for n in (rows, count))
    assert_like_reference(tuned, x, random.integers(count, size=rows, dtype=np.uint8), centers)


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("x", np.nan),
        ("x", 1e30),
        ("centers", np.inf),
        ("labels", -1),
        ("labels", 3),
        ("labels", 2**32),
    ],
)
def test_bad_values(backend, name, bad):
    given = {"x": blobs(9, 4), "labels": np.zeros(9, int), "centers": blobs(3, 4)}
    given[name][-1] = bad
    with pytest.raises(InputError, match="labels" if name == "labels" else "NaN"):
        center_update(**given, backend=backend)


@pytest.mark.parametrize(
    "change",
    [
        {"labels": [0]},
        {"labels": [0.5, 0]},
        {"centers": [[1]]},
        {"rate": 2},
        {"x": np.ones((0, 2))},
    ],
)
def test_wrong_arguments(change):
    with pytest.raises(InputError, match=next(iter(change))):
        center_update(**{"x": np.eye(2), "labels": [0, 1], "centers": np.eye(2), **change})


def test_many_blocks_on_any_threads():
    x = blobs(30_000, 100)
    arguments = x, np.arange(30_000) % 7, x[:7]
    assert_like_reference("cpu", *arguments)
    assert_ignores_threads(lambda: center_update(*arguments))
