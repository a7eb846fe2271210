import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score as ari
from tests.fixtures.results import blobs

from clust import Space
from clust.algorithms.graph import fuzzy_graph
from clust.algorithms.polish import settle, vote_once
from clust.algorithms.tree import Leaves, Tree


def grown(x, leaves, graph_weight=0.0):
    space = Space.fit(x, "euclidean")
    fitted = Leaves.fit(space.vectors, fuzzy_graph(space), leaves, np.random.default_rng(0))
    return Tree.grow(fitted, graph_weight, 1.0)


@pytest.mark.parametrize("seed", range(3))
def test_without_the_graph_it_is_wards_tree(seed):
    x = np.random.default_rng(seed).normal(size=(80, 5))
    tree, ward = grown(x, 80), linkage(x, "ward")
    for count in (2, 5, 31, 80):
        assert ari(fcluster(ward, count, "maxclust"), tree.cut(count)) == 1


@pytest.mark.parametrize("graph_weight", [0.25, 1.0])
def test_unlinked_groups_merge_last_and_the_nearest_first(graph_weight):
    truth = np.repeat(np.arange(3), 60)
    x = np.random.default_rng(0).normal(size=(180, 2)) + np.array([0, 30, 100])[truth, None]
    tree = grown(x, 40, graph_weight)
    assert ari(truth, tree.cut(3)) == 1
    assert ari(truth == 2, tree.cut(2)) == 1


def test_a_cut_counts_only_branches_of_the_least_size():
    tree = grown(blobs([60, 60, 3])[0], 123)
    assert sorted(np.bincount(tree.cut(3))) == [3, 60, 60]
    assert np.bincount(tree.cut(3, min_size=10)).min() >= 10
    assert tree.cut(3, min_size=60) is None


def test_polishing_mends_stray_labels_but_starves_no_cluster():
    x, truth = blobs([50, 50])
    space = Space.fit(x, "euclidean")
    graph, labels = fuzzy_graph(space), truth.astype(np.int32)
    labels[[3, 70]] = 1, 0
    assert (vote_once(labels, graph) == truth).all()
    assert (settle(labels, graph, space) == truth).all()
    labels[[5, 80]] = 2
    assert np.bincount(vote_once(labels, graph, min_size=2)).tolist() == [49, 49, 2]
