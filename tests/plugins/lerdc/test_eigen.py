import numpy as np
import pytest
from sklearn.datasets import make_blobs

from clust import Space
from clust.threads import limit_threads
from clust_plugins.lerdc import eigen
from clust_plugins.lerdc.eigen import block_width, lowest_eigenvectors, settled_count
from clust_plugins.lerdc.refiners import Lerdc, Ncut, Sec

CLOUDS = make_blobs(700, 20, centers=6, random_state=0)[0]
CURVE = np.linspace(1, 2, 900)[:, None] ** 2


def solve(refiner, points, count):
    operator = refiner.operator(Space.fit(points, "euclidean"), 5)
    return operator, *lowest_eigenvectors(operator, count, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("refiner", "points"),
    [(Lerdc(), CLOUDS), (Ncut(), CLOUDS), (Sec(), CLOUDS), (Lerdc(), CURVE)],
    ids=["pieces", "ncut", "dense term", "curve"],
)
def test_it_finds_the_eigenvalues_of_a_dense_solver(refiner, points):
    operator, vectors, is_settled = solve(refiner, points, 10)
    vectors, expected = vectors[:, :10], np.linalg.eigvalsh(operator @ np.eye(len(points)))[:10]
    assert is_settled
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(10), atol=1e-6)
    found = vectors.T @ (operator @ vectors)
    np.testing.assert_allclose(found, np.diag(expected), atol=1e-3 * expected[-1])


def test_it_says_when_it_ran_out_of_rounds(monkeypatch):
    monkeypatch.setattr(eigen, "_MOST_ROUNDS", 1)
    assert not solve(Lerdc(), CLOUDS, 10)[2]


def test_the_threads_change_no_bit():
    def with_threads(count):
        with limit_threads(count):
            return solve(Lerdc(), CLOUDS, 20)[1]

    np.testing.assert_array_equal(with_threads(1), with_threads(3))


def test_counts_that_share_a_width_are_all_settled():
    for count in range(1, 1000):
        assert count <= settled_count(block_width(count)) < 1.5 * count + 12
