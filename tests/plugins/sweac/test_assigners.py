import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

from clust import Context, InputError, Pipeline
from clust.partitions import cluster_means
from clust_plugins.sweac.sinkhorn import apportion, deal


def sized(points, n_clusters=None, sizes=None):
    options = {"sinkhorn": {"sizes": sizes}}
    model = Pipeline(refiner="none", assigner="sinkhorn", n_clusters=n_clusters, options=options)
    return model.fit_predict(points)


def test_spectral_parts_rings():
    points, classes = make_circles(600, factor=0.4, noise=0.04, random_state=0)
    model = Pipeline(refiner="none", assigner="spectral", optimizer="none", n_clusters=2)
    assert adjusted_rand_score(classes, model.fit_predict(points)) == 1


@pytest.mark.parametrize("spread", [0.1, 3])
def test_equal_sizes_cost_little_more_than_the_best_matching(spread):
    points = make_blobs([150, 60, 20, 10], 4, cluster_std=spread, random_state=0)[0]
    labels = sized(points, 4)
    assert np.bincount(labels).tolist() == [60] * 4
    costs = cdist(points, cluster_means(points, labels), "sqeuclidean")
    seats = costs.repeat(60, axis=1)
    assert costs[np.arange(240), labels].sum() < 1.01 * seats[linear_sum_assignment(seats)].sum()


@pytest.mark.parametrize("sizes", ["20,100,60", "1, 5, 3"])
def test_stated_sizes_set_k_and_find_the_groups_that_fit(sizes):
    points, classes = make_blobs([100, 20, 60], 4, random_state=0)
    assert adjusted_rand_score(classes, sized(points, sizes=sizes)) == 1


def test_sizes_that_disagree_with_k_are_refused_before_any_work():
    context = Context(asked_clusters=(2, 2))
    with pytest.raises(InputError, match="Give -k 3"):
        context.build("assigner", "sinkhorn", sizes="1,2,3").check(context)


def test_duplicates_count_towards_the_sizes():
    points = np.arange(40.0)[:, None].repeat([3] * 10 + [1] * 30, axis=0)
    assert sized(points, 2).tolist() in ([0] * 30 + [1] * 30, [1] * 30 + [0] * 30)


@pytest.mark.parametrize(
    ("sizes", "message"), [("1,x", "positive numbers"), ("2,0", "positive"), ("1,2,3", "-k 3")]
)
def test_wrong_sizes_are_refused(sizes, message):
    with pytest.raises(InputError, match=message):
        sized(make_blobs(30, random_state=0)[0], 2, sizes)


@given(st.lists(st.floats(1e-3, 1e3), min_size=2, max_size=8), st.integers(8, 60), st.booleans())
def test_every_cluster_is_dealt_its_size(shares, count, has_duplicates):
    rng = np.random.default_rng(count)
    counts = rng.choice([1, 2, 30], count) if has_duplicates else np.ones(count, int)
    sizes = apportion(np.array(shares), counts.sum())
    dealt = np.bincount(deal(rng.normal(size=(count, len(sizes))), counts, sizes), counts)
    assert sizes.sum() == counts.sum()
    assert np.count_nonzero(dealt) == len(sizes)
    assert has_duplicates or dealt.tolist() == sizes.tolist()
