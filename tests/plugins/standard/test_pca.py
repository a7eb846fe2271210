import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from clust import Context, Features
from clust_plugins.standard.refiners.pca import Pca

POINTS = np.random.default_rng(0).normal(7, [9, 1, 5, 0.1, 3], (80, 5))


@pytest.mark.parametrize("whiten", [False, True])
def test_it_matches_scikit_learn_up_to_sign_and_one_factor(whiten):
    pca, expected = Pca(width=3, whiten=whiten), PCA(3, whiten=whiten).fit(POINTS[:60])
    fitted = pca.fit_transform(Features(POINTS[:60]), Context())
    found = np.abs(np.vstack([fitted, pca.transform(Features(POINTS[60:]), Context())]))
    wanted = np.abs(expected.transform(POINTS))
    np.testing.assert_allclose(found / found.max(), wanted / wanted.max(), atol=1e-5)


def test_whitening_does_not_blow_up_rounding_errors():
    line = Features(POINTS[:, :1] * [1, 2, 3])
    assert np.abs(Pca(whiten=True).fit_transform(line, Context())[:, 1:]).max() < 0.01


def test_columns_of_few_values_come_out_without_noise():
    x = np.random.default_rng(0).integers(3, size=(400, 3)) * [1.0, 2, 3]
    found = pdist(Pca().fit_transform(Features(x, "euclidean"), Context()))
    assert found / found.max() == pytest.approx(pdist(x) / pdist(x).max(), abs=1e-5)
