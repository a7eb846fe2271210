import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import ortho_group

from clust.kernels import knn_graph
from clust_plugins.lerdc.patches import Patches

POINTS = np.random.default_rng(0).standard_normal((30, 7))
CENTRING = np.eye(5) - 1 / 5


def patches_of(points, size=5):
    return Patches.fit(points, knn_graph(points, size - 1, metric="euclidean")[0])


def laplacian_of(points):
    patches = patches_of(points)
    return patches.laplacian(patches.exponential_gains(0)).toarray()


def test_three_points_on_a_line():
    patches = patches_of(np.array([[0.0], [1.0], [2.0]]), 3)
    lerdc = [[0.350606, -1 / 3, -0.017273], [-1 / 3, 2 / 3, -1 / 3], [-0.017273, -1 / 3, 0.350606]]
    np.testing.assert_allclose(patches.penalties(patches.exponential_gains(0))[0], lerdc, atol=1e-6)
    ldmgi = np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]]) / 3
    np.testing.assert_allclose(patches.penalties(patches.inverse_gains(1))[0], ldmgi, atol=1e-12)


@pytest.mark.parametrize("ridge", [0, 0.7])
def test_the_batched_form_matches_a_loop_of_matrix_exponentials(ridge):
    patches = patches_of(POINTS)
    penalties = patches.penalties(patches.exponential_gains(ridge))
    for members, penalty in zip(patches.members, penalties, strict=True):
        centred = CENTRING @ POINTS[members]
        gram = centred @ centred.T + ridge * np.eye(5)
        expected = CENTRING @ expm(-gram / np.linalg.norm(gram)) @ CENTRING
        np.testing.assert_allclose(penalty, expected, atol=1e-10)
    values = np.linalg.eigvalsh(penalties)
    np.testing.assert_allclose(values[:, 0], 0, atol=1e-12)
    assert 1 / np.e <= values[:, 1:].min() <= values.max() <= 1


def test_ldmgi_matches_its_form_in_the_space_of_features():
    patches, ridge = patches_of(POINTS), 0.3
    centred = CENTRING @ POINTS[patches.members[4]]
    fitted = centred @ np.linalg.solve(centred.T @ centred + ridge * np.eye(7), centred.T)
    penalty = patches.penalties(patches.inverse_gains(ridge))[4]
    np.testing.assert_allclose(penalty, CENTRING - fitted, atol=1e-10)


def test_the_laplacian_is_the_symmetric_sum_of_the_penalties():
    patches, expected = patches_of(POINTS), np.zeros((30, 30))
    penalties = patches.penalties(patches.exponential_gains(0))
    for members, penalty in zip(patches.members, penalties, strict=True):
        expected[np.ix_(members, members)] += penalty
    laplacian = laplacian_of(POINTS)
    np.testing.assert_allclose(laplacian, expected.T, atol=1e-12)
    np.testing.assert_allclose(laplacian.sum(axis=1), 0, atol=1e-12)


def test_shifting_rotating_and_scaling_change_nothing():
    moved = 40 * POINTS @ ortho_group.rvs(7, random_state=0) + 9
    np.testing.assert_allclose(laplacian_of(moved), laplacian_of(POINTS), atol=1e-9)


def test_equal_points_give_the_centring_matrix():
    patches = patches_of(np.full((6, 3), 0.1))
    assert patches.members[:, 0].tolist() == list(range(6))
    np.testing.assert_allclose(patches.penalties(patches.exponential_gains(0))[3], CENTRING)
