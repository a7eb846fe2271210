import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from clust import Space
from clust.linalg import principal_axes
from clust.threads import limit_threads
from clust.vectors.distinct import distinct_rows


@pytest.mark.parametrize("shape", [(300, 20), (40, 500), (700, 1500)])
def test_principal_axes_match_scikit_learn(shape):
    x = np.random.default_rng(0).normal(size=shape) * 0.7 ** np.arange(shape[1])
    x = (x - x.mean(axis=0)).astype(np.float32)
    expected = PCA(5, svd_solver="full").fit(x).components_
    assert np.abs(expected @ principal_axes(x, 5)) == pytest.approx(np.eye(5), abs=1e-3)


def test_a_euclidean_space_keeps_distances_up_to_scale():
    x = np.random.default_rng(0).normal(size=(50, 7)) + 1e9
    space = Space.fit(x, "euclidean")
    assert pdist(space.vectors) * space.projection.scale == pytest.approx(pdist(x), rel=1e-4)


def test_a_space_is_the_same_on_any_threads():
    x = np.random.default_rng(0).normal(size=(5000, 300))
    with limit_threads(1):
        alone = Space.fit(x, "cosine").vectors
    with limit_threads(3):
        assert (Space.fit(x, "cosine").vectors == alone).all()


def test_neighbours_are_clamped_to_the_other_rows():
    indices, _ = Space.fit(np.array([[0.0], [1], [3]]), "euclidean").neighbors(10)
    assert indices.tolist() == [[1, 2], [0, 2], [1, 0]]


def test_distinct_rows_tell_apart_every_arrangement_of_the_same_values():
    grid = np.stack(np.meshgrid(*[[-1.0, 0, 1, 2]] * 7), axis=-1).reshape(-1, 7)
    rows = distinct_rows(np.vstack([grid, np.where(grid == 0, -0.0, grid)]))
    assert (rows.counts == 2).all()
    assert sorted(rows.first) == list(range(len(grid)))
