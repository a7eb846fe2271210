import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tests.kernels.cases import assert_ignores_threads, for_any, layouts, widths

from clust.errors import InputError
from clust.kernels import AttentionGraph, attention_backward, attention_forward


def problem(random, sources=6, targets=6, k=3, heads=2, width=4):
    shapes = {
        "values": (sources, heads, width),
        "source": (sources, heads),
        "target": (targets, heads),
        "bias": (targets, k),
    }
    given = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    given["bias"][random.random((targets, k)) < 0.3] = -np.inf
    return given, AttentionGraph(random.integers(sources, size=(targets, k)), sources)


def both_ways(given, graph, backend):
    out, weights = attention_forward(**given, graph=graph, backend=backend)
    gradient = np.random.default_rng(0).normal(size=out.shape)
    arrays = given["values"], given["source"], given["target"]
    return (
        out,
        weights,
        *attention_backward(gradient, *arrays, graph, out, weights, backend=backend),
    )


@for_any(
    sources=st.integers(1, 30),
    targets=st.integers(0, 30),
    k=st.sampled_from([1, 5, 40]),
    heads=st.sampled_from([1, 3, 8, 17]),
    width=widths,
    layout=layouts,
    biased=st.booleans(),
    sharpness=st.sampled_from([1, 20]),
)
def test_any_shape(tuned, random, sources, targets, k, heads, width, layout, biased, sharpness):
    given, graph = problem(random, sources, targets, k, heads, width)
    given["source"] *= sharpness
    given = {name: layout(array) for name, array in given.items() if biased or name != "bias"}
    for found, expected in zip(
        *(both_ways(given, graph, b) for b in (tuned, "reference")), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_huge_logits_and_masked_nodes(backend):
    values, graph = np.float32([[[1]], [[2]]]), AttentionGraph([[0, 1], [0, 1]])
    bias = [[0, 0], [-np.inf, -np.inf]]
    out, _ = attention_forward(values, [[0], [1e30]], [[0], [0]], graph, bias, backend=backend)
    assert out.ravel().tolist() == [2, 0]


@pytest.mark.parametrize("name", ["values", "source", "target", "bias"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite(backend, name, bad):
    given, graph = problem(np.random.default_rng(0))
    given[name][..., -1] = bad
    with pytest.raises(InputError, match="NaN"):
        attention_forward(**given, graph=graph, backend=backend)


@pytest.mark.parametrize("name", ["values", "source", "target", "bias"])
def test_wrong_shapes(name):
    given, graph = problem(np.random.default_rng(0))
    with pytest.raises(InputError, match=f"{name} must have shape"):
        attention_forward(**{**given, name: given[name][1:]}, graph=graph)


@pytest.mark.parametrize("bad", [-1, 2, 2**32])
def test_neighbours_out_of_range(bad):
    with pytest.raises(InputError, match="between 0 and 1"):
        AttentionGraph([[0], [bad]])


def test_threads_change_nothing(cpu_level):
    given, graph = problem(np.random.default_rng(0), 3000, 3000, 20, 4, 20)
    assert_ignores_threads(lambda: both_ways(given, graph, "cpu"))
