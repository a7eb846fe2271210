from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import metrics
from tests.kernels.cases import assert_ignores_threads, blobs, for_any, layouts, widths
from tests.kernels.conftest import slow_if_emulated

from clust.errors import InputError
from clust.kernels import score_population, silhouette_samples
from clust.kernels.centers.gpu import sum_by_label
from clust.kernels.population import gpu


def population(random, rows):
    """Nested, repeated and unrelated partitions, with gaps, singletons and one single cluster."""
    fine = random.integers(24, size=rows)
    others = [random.integers(3, size=rows) * 10**12, np.arange(rows), np.full(rows, 4)]
    return np.stack([fine // 8, fine, np.minimum(fine, 9) * 2, 30 - fine, *others])


def assert_like_reference(x, labels, backend, tolerance=1e-5):
    neighbors = np.random.default_rng(0).integers(len(x), size=(len(x), 3))
    for work, arguments in (
        (score_population, (neighbors, labels)),
        (silhouette_samples, (labels,)),
    ):
        found, expected = (work(x, *arguments, backend=name) for name in (backend, "reference"))
        assert_allclose(found[0], expected[0], atol=tolerance)
        assert (found[0].dtype, found[1].dtype) == (expected[0].dtype, expected[1].dtype)
        if work is score_population:
            assert_allclose(found[1], expected[1], atol=1e-12)


def test_silhouette_agrees_with_scikit_learn(backend):
    x = blobs(150, 40)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    labels = np.random.default_rng(0).integers(9, size=150) * 3
    labels[0] = 100
    silhouettes, rivals = silhouette_samples(x, labels[None], backend=backend)
    assert_allclose(
        silhouettes[0], metrics.silhouette_samples(x, labels, metric="cosine"), atol=1e-5
    )
    names = np.unique(labels)
    far = np.stack([cdist(x, x[labels == name], "cosine").mean(axis=1) for name in names], axis=1)
    far[labels[:, None] == names] = np.inf
    assert_array_equal(rivals[0], names[far.argmin(axis=1)])


def test_a_case_worked_by_hand(backend):
    x, neighbors = [[0], [1], [4], [5]], [[1], [0], [1], [2]]
    labels = [[0, 0, 7, 7], [2, 2, 2, 2]]
    silhouette, modularity = score_population(x, neighbors, labels, backend=backend)
    assert_allclose(silhouette, [1 - (1 / 20.5 + 1 / 12.5) / 2, np.nan], rtol=1e-6)
    assert_allclose(modularity, [3 / 4 - (5 / 8) ** 2 - (3 / 8) ** 2, 0], atol=1e-12)
    assert silhouette_samples(x, labels, backend=backend)[1].tolist() == [[7, 7, 0, 0], [-1] * 4]


def test_modularity_agrees_with_networkx(backend):
    networkx = pytest.importorskip("networkx")
    random = np.random.default_rng(0)
    neighbors, labels = random.integers(50, size=(50, 4)), random.integers(3, size=50)
    graph = networkx.MultiGraph([(i, j) for i, row in enumerate(neighbors.tolist()) for j in row])
    groups = [set(np.flatnonzero(labels == name).tolist()) for name in range(3)]
    found = score_population(blobs(50, 2), neighbors, labels[None], backend=backend)[1]
    assert_allclose(found, [networkx.community.modularity(graph, groups)])


@slow_if_emulated
@for_any(rows=st.integers(1, 200), width=widths, copies=st.integers(0, 3), layout=layouts)
def test_any_shape(tuned, random, rows, width, copies, layout):
    labels = np.tile(population(random, rows), (copies, 1))
    assert_like_reference(layout(blobs(rows, width, random=random)), labels, tuned)


@pytest.mark.parametrize(("scale", "shift"), [(1e30, 0), (1e-30, 0), (1, 10_000)])
def test_badly_scaled_values(tuned, scale, shift):
    x = blobs(80, 40) * np.float32(scale) + shift
    assert_like_reference(x, population(np.random.default_rng(0), 80), tuned)


def test_rivals_too_alike_for_rounded_codes(tuned):
    # Each of the first 100 rows is a cluster, with a twin nearer than a code's step.
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 48)).astype(np.float32)
    x[50:100] = x[:50] + 1e-4 * x[50:100]
    labels = np.minimum(np.arange(300), 100)[None]
    found, expected = (silhouette_samples(x, labels, backend=b)[1] for b in (tuned, "reference"))
    assert (found == expected).mean() > 0.98  # Float32 cannot tell the rest apart.


def test_tight_clusters_far_from_each_other(tuned):
    x = blobs(200, 48, spread=1e-3)
    groups = np.unique(x[:, 0].round(1), return_inverse=True)[1]
    assert_like_reference(x, (groups * 5 + np.arange(200) % 5)[None], tuned, tolerance=1e-3)


def test_equal_rows_in_different_clusters_score_zero(backend):
    x = np.repeat(blobs(2, 40), [30, 60], axis=0)
    silhouettes = silhouette_samples(x, (np.arange(90) // 30)[None], backend=backend)[0]
    assert silhouettes[0].tolist() == [1] * 30 + [0] * 60


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("x", np.nan, "NaN"),
        ("x", np.inf, "NaN"),
        ("labels", -1, "negative"),
        ("neighbors", -1, "between 0 and 9"),
        ("neighbors", 10, "between 0 and 9"),
        ("neighbors", 2**32, "between 0 and 9"),
    ],
)
def test_bad_values(backend, name, bad, message):
    given = {"x": blobs(10, 3), "neighbors": np.ones((10, 2), int), "labels": np.eye(10, dtype=int)}
    given[name][-1, -1] = bad
    with pytest.raises(InputError, match=message):
        score_population(**given, backend=backend)


def test_wrong_shapes():
    x, neighbors, labels = blobs(10, 3), np.ones((10, 2), int), np.ones((2, 10), int)
    for arguments in ((neighbors[1:], labels), (neighbors, labels.T), (neighbors, labels / 2)):
        with pytest.raises(InputError, match=r"must (have shape|hold integers)"):
            score_population(x, *arguments)


def test_company_changes_no_bit_on_the_gpu(on_gpu):
    random = np.random.default_rng(0)
    x, neighbors = blobs(150, 3), random.integers(150, size=(150, 4))
    labels = population(random, 150)
    for work in (partial(score_population, x, neighbors), partial(silhouette_samples, x)):
        alone = zip(*(work(one[None], backend=on_gpu) for one in labels), strict=True)
        for parts, together in zip(alone, work(labels, backend=on_gpu), strict=True):
            assert_array_equal(np.concatenate(parts), together)


def test_company_does_not_reorder_the_gpus_sums(emulated_launcher):
    # The scores are rounded to float32, which nearly always hides such a change.
    x = torch.from_numpy(blobs(300, 8)) * torch.logspace(-6, 6, 300)[:, None]
    labels, found = torch.arange(300).repeat(3, 1) % 2, []

    def kept(*arguments, **options):
        results = sum_by_label(*arguments, **options)
        found.append(torch.stack(results[:2]))
        return results

    with mock.patch.object(gpu, "sum_by_label", kept):
        gpu.samples(emulated_launcher, x, labels)
    assert_array_equal(found[0][:, :6], found[0][:, :2].repeat(1, 3, 1))


def test_neither_threads_nor_company_change_a_score(cpu_level):
    random = np.random.default_rng(0)
    x, neighbors = blobs(4000, 100), random.integers(4000, size=(4000, 30))
    labels = population(random, 4000)[:5]
    assert_ignores_threads(lambda: score_population(x, neighbors, labels))
    alone = [np.ravel(score_population(x, neighbors, one[None])) for one in labels]
    assert_allclose(np.transpose(alone), score_population(x, neighbors, labels), atol=1e-9)
