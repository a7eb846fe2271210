import numpy as np
import pytest
from sklearn.metrics import silhouette_score
from tests.fixtures.results import blobs

from clust import Context, Pipeline, Space, Truth


def score(name, x, labels, truth=None, **context):
    context = Context(reference_space=Space.fit(x, "euclidean"), **context)
    return context.build("metric", name).score(np.asarray(labels, np.int32), context, truth)


def test_the_true_partition_beats_merging_splitting_and_shuffling():
    x, truth = blobs([80] * 4, spread=1)
    split = np.where((truth == 0) & (x[:, 0] > x[:80, 0].mean()), 4, truth)
    shuffled = np.random.default_rng(0).permutation(truth)
    others = [score("structure", x, labels) for labels in (truth.clip(0, 2), split, shuffled)]
    assert score("structure", x, truth) > max(others)
    assert np.isnan(score("structure", x, truth * 0))
    assert score("structure", x, split) == score("structure", x, split, asked_clusters=(5, 5))


def is_one_group(x):
    context = Context(reference_space=Space.fit(x, "euclidean"))
    return context.build("metric", "structure").evident_clusters(context) == 1


@pytest.mark.parametrize(("count", "width"), [(30, 3), (100, 100), (3000, 10)])
def test_gaussians_of_any_shape_are_one_group(count, width):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(count, width)) @ rng.normal(size=(width, width))
        assert is_one_group(x)


@pytest.mark.parametrize(
    ("sizes", "spread"), [([5, 5], 5), ([4] * 5, 3), ([1500] * 2, 0.45), ([2000, 8], 3)]
)
def test_groups_are_noticed(sizes, spread):
    assert not is_one_group(blobs(sizes, spread=spread)[0])


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize(("size", "error"), [(30, 1e-4), (900, 0.01)])
def test_silhouette_is_scikit_learns(distance, size, error):
    x = blobs([size] * 3 + [1], spread=1)[0] + 2
    x = np.vstack([x, x[:20]])
    model = Pipeline(distance=distance, n_clusters=4).fit(x)
    expected = silhouette_score(x, model.labels_, metric=distance)
    assert model.scores_["silhouette"] == pytest.approx(expected, abs=error)


def test_the_squared_silhouette():
    x, truth = blobs([30] * 3, spread=0.5)
    expected = silhouette_score(x, truth, metric="sqeuclidean")
    assert score("sq-silhouette", x, truth) == pytest.approx(expected, rel=1e-4)


def test_label_metrics_count_copies_and_pass_over_missing_labels():
    truth = Truth(np.array([0, 0, 0, 1, 1, -1]), rows=np.array([0, 0, 1, 1, 2, 0]))
    assert score("acc", np.eye(3), [1, 0, 0], truth) == 4 / 5
    for name in ("ari", "nmi", "ami", "fmi"):
        assert score(name, np.eye(4), [1, 1, 0, 0], Truth(np.array([0, 0, 1, 1]))) == pytest.approx(
            1
        )
