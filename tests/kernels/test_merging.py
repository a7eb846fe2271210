import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from clust.errors import InputError
from clust.kernels import Linkage, agglomerate, coarsen, knn_graph


def groups(count):
    rng = np.random.default_rng(count)
    centers, links = rng.normal(size=(count, 3)), rng.random((count, count))
    links = np.where(links + links.T > 1, links + links.T, 0)
    return centers, squareform(pdist(centers, "sqeuclidean")), links


def test_ward_alone_is_scipys():
    centers, gaps, links = groups(40)
    for backend in ("auto", "reference"):
        merges = agglomerate(gaps, links, np.ones(40), Linkage(ward=1), backend=backend)
        assert (np.sort(merges) == linkage(centers, "ward")[:, :2]).all()


@pytest.mark.parametrize("count", [1, 2, 16, 17, 50])
@pytest.mark.parametrize(
    "costs", [Linkage(0.3, 0.3, 0.4, 0.7), Linkage(graph=1, stray=3), Linkage(0.5, 0.5, least=4)]
)
def test_trees_match_the_reference(count, costs):
    _, gaps, links = groups(count)
    given = gaps, links, 1 + 5 * np.random.default_rng(0).random(count), costs
    found, expected = (agglomerate(*given, backend=name) for name in ("auto", "reference"))
    assert (found == expected).all()


def test_small_groups_match_the_reference_and_keep_to_the_graph():
    x = np.random.default_rng(0).normal(size=(300, 20))
    x[:100] += 50
    neighbors = knn_graph(x, 5, metric="euclidean")[0]
    labels = coarsen(x, neighbors, 30)
    assert (labels == coarsen(x, neighbors, 30, backend="reference")).all()
    assert set(labels) == set(range(30))
    assert np.bincount(coarsen(x, neighbors, 1)).tolist() == [100, 200]


def test_bad_input_is_refused():
    _, gaps, links = groups(3)
    with pytest.raises(InputError, match="positive"):
        agglomerate(gaps, links, np.zeros(3), Linkage(1))
    with pytest.raises(InputError, match="neighbors"):
        coarsen(gaps, np.full((3, 1), 3), 1)
    with pytest.raises(InputError, match="NaN"):
        coarsen(gaps * np.nan, np.zeros((3, 1), int), 1)
