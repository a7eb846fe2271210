import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from clust import Features
from clust.algorithms.kmeans import kmeans
from clust_plugins.drse.chains import Chains, modularity, mutual_graph

CLASSES = np.repeat(np.arange(3), 72)


def pseudo_labels(space, first, n_clusters, rng):
    chains = Chains(space, first, n_clusters)
    return chains.better(chains.cut(None, rng)[0], None, cautious=False)


def rings():
    """Stacked so closely that a point's seventh nearest lies on another ring."""
    angles = np.tile(np.arange(72), 3) * (2 * np.pi / 72)
    points = np.stack([np.cos(angles), np.sin(angles), 0.3 * CLASSES], axis=1)
    # Turned, so that no column is taken for a rounded one and dithered.
    return points @ np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]


def space_of(points):
    return Features(points, "euclidean").space


def test_edges_weigh_by_both_ranks():
    graph = mutual_graph(
        np.array([[1, 2, 3], [0, 2, 3], [1, 3, 0], [2, 1, 4], [3, 2, 1]])
    ).toarray()
    np.testing.assert_allclose(graph, graph.T, atol=1e-7)
    third = 1.5**-1.5
    np.testing.assert_allclose(graph[0], [0, 1, 0.99 * third + 0.01, 0.01 * third, 0], atol=1e-6)


def test_modularity_of_two_pairs():
    graph = sparse.csr_array(np.kron(np.eye(2), [[0, 1], [1, 0]]))
    assert modularity(graph, np.array([0, 0, 1, 1])) == pytest.approx(0.5)
    assert modularity(graph, np.array([0, 1, 0, 1])) == pytest.approx(-0.5)


def test_close_rings_come_apart_whole():
    space = space_of(rings())
    labels = pseudo_labels(space, space.neighbors(10)[0], 3, np.random.default_rng(0))
    assert adjusted_rand_score(CLASSES, labels) == 1


def test_the_first_neighbours_outvote_a_split_and_a_merger_by_the_network():
    rng, first = np.random.default_rng(0), space_of(rings()).neighbors(10)[0]
    # The first ring has fallen in two, and the others touch.
    places = np.repeat([-40, -20, 0, 4], [36, 36, 72, 72])
    confused = space_of(rng.normal(size=(216, 3)) + np.outer(places, [1, 0, 0]))
    held, adrift = (
        adjusted_rand_score(CLASSES, pseudo_labels(confused, each, 3, rng))
        for each in (first, confused.neighbors(10)[0])
    )
    assert adrift < 0.7 < 0.9 < held


@pytest.mark.parametrize("n_clusters", [2, 7, 12])
def test_every_cluster_is_used_even_among_copies(n_clusters):
    rng = np.random.default_rng(0)
    space = space_of(np.repeat(rng.normal(size=(12, 4)), [9, *[1] * 11], axis=0))
    labels = pseudo_labels(space, space.neighbors(10)[0], n_clusters, rng)
    assert set(labels) == set(range(n_clusters))


def test_long_clusters_that_k_means_cuts_across_are_cut_anew():
    rng = np.random.default_rng(0)
    plane = np.float32(np.column_stack([np.arange(216) % 72 / 2, 3 * CLASSES]))
    plane += rng.normal(0, 0.05, plane.shape).astype("f4")
    space, across = space_of(plane), kmeans(plane, 3, rng, restarts=20)[0]
    along = Chains(space, space.neighbors(10)[0], 3).recut(across, plane, rng)
    assert adjusted_rand_score(CLASSES, across) < 0.2
    assert adjusted_rand_score(CLASSES, along) == 1


def test_more_even_sizes_alone_do_not_replace_a_clean_cut_with_caution():
    # Two clouds of 235 and 185, far apart. The rival gives an end of the larger to the smaller.
    rng = np.random.default_rng(0)
    along = np.r_[np.linspace(0, 50, 235), np.linspace(80, 120, 185)]
    space = space_of(np.column_stack([along, rng.normal(0, 0.1, 420)]))
    chains = Chains(space, space.neighbors(10)[0], 2)
    clean, even = ((np.arange(420) >= border).astype(np.int32) for border in (235, 210))
    bold, cautious = (chains.better(even, clean, cautious=each) for each in (False, True))
    assert adjusted_rand_score(bold, clean) < 0.9
    np.testing.assert_array_equal(cautious, clean)
