"""Inputs that the kernels' tests share."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from clust.kernels import knn_graph
from clust.threads import limit_threads

LAYOUTS = {
    "plain": lambda x: x,
    "double": lambda x: x.astype(np.float64),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "read-only": lambda x: np.broadcast_to(x, x.shape),
}
layouts = st.sampled_from(list(LAYOUTS)).map(LAYOUTS.get)
# Around the vector lengths, and the change from floats to rounded codes.
widths = st.sampled_from([1, 2, 3, 8, 15, 16, 17, 32, 33, 64, 70, 130])


def for_any(**strategies):
    """`hypothesis.given`, which also passes a seeded generator as `random`."""
    few = settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
    generators = st.integers(0, 1000).map(np.random.default_rng)
    return lambda test: few(given(random=generators, **strategies)(test))


def blobs(rows, width, spread=0.5, random=None):
    random = random or np.random.default_rng(0)
    centers = random.normal(size=(6, width))[random.integers(6, size=rows)]
    return (centers + spread * random.normal(size=(rows, width))).astype(np.float32)


BADLY_SCALED = {
    "huge": lambda x: x * np.float32(1e30),
    "tiny": lambda x: x * np.float32(1e-30),
    "far from zero": lambda x: x + 10_000,
    "one outlier": lambda x: np.vstack([x, x[:1] * np.float32(1e9)]),
    "one wide column": lambda x: x * np.float32([1e4] + [1] * (x.shape[1] - 1)),
    "tight groups": lambda x: blobs(*x.shape, spread=1e-4),
}


def assert_exact(x, k, backend, *, queries=None, metric="euclidean"):
    """The reference's distances, to distinct rows that really are that far. Near ties may swap."""
    indices, distances = knn_graph(x, k, queries=queries, metric=metric, backend=backend)
    expected = knn_graph(x, k, queries=queries, metric=metric, backend="reference")[1]
    assert (indices.dtype, distances.dtype) == (np.int32, np.float32)
    tolerance = {"rtol": 2e-5, "atol": 3e-7 if metric == "cosine" else 0}
    assert_allclose(distances, expected, **tolerance)
    every = cdist(x if queries is None else queries, x, metric)
    if queries is None:
        np.fill_diagonal(every, np.inf)
    assert_allclose(np.take_along_axis(every, indices, 1), expected, **tolerance)
    assert (np.diff(np.sort(indices)) > 0).all()


def assert_ignores_threads(work):
    results = []
    for count in (1, 2, 5):
        with limit_threads(count):
            results.append([np.asarray(part).tobytes() for part in work()])
    assert results[0] == results[1] == results[2]
