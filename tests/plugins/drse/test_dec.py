import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from clust import Context, Features
from clust_plugins.drse import student
from clust_plugins.drse.dec import Dec


def test_the_head_on_a_case_worked_by_hand():
    log_q = student.log_assignments(torch.tensor([[0.0], [1], [3]]), torch.tensor([[0.0], [3]]), 1)
    target = student.sharpened(log_q)
    assert log_q.exp()[:, 0].tolist() == pytest.approx([0.9091, 0.7143, 0.0909], abs=1e-4)
    assert target[:, 0].tolist() == pytest.approx([0.9868, 0.8242, 0.0074], abs=1e-4)
    assert student.divergence(target, log_q).item() == pytest.approx(0.05223, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_dec_finds_blobs_at_any_scale_and_labels_new_points(scale):
    points, classes = make_blobs(400, 8, centers=4, random_state=0)
    fitted, new = (Features(part * scale, "euclidean") for part in np.split(points, 2))
    dec, context = Dec(), Context(requested_clusters=4)
    labels = dec.fit_predict(fitted, context).labels, dec.predict(new, context).labels
    assert adjusted_rand_score(classes, np.concatenate(labels)) == 1


def test_training_makes_the_assignments_surer():
    features = Features(make_blobs(300, 4, centers=3, cluster_std=3, random_state=0)[0])
    context = Context(requested_clusters=3)
    before, after = (Dec(epochs=n).fit_predict(features, context).confidence for n in (0, 20))
    assert after.mean() > before.mean() + 0.01
