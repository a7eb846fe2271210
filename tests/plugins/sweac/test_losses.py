import math

import pytest
import torch
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from clust.kernels import sinkhorn
from clust.nn.seeding import seeded
from clust_plugins.sweac import losses
from clust_plugins.sweac.network import cluster_head

SETTINGS = {"temperature": 0.1, "epsilon": 0.05, "n_iters": 3}


def test_equal_scores_cost_the_log_of_the_prototype_count():
    loss = losses.swapped_prediction(torch.zeros(6, 4, 20), 2, **SETTINGS)
    assert loss.item() == pytest.approx(math.log(20))


def test_the_swap_loss_is_the_mean_over_ten_pairs_with_fixed_codes():
    scores = seeded(lambda: torch.rand(6, 5, 7)).requires_grad_()
    pairs = [
        -(sinkhorn(scores[large].detach()) * (scores[other] / 0.1).log_softmax(dim=1)).sum() / 5
        for large in range(2)
        for other in set(range(6)) - {large}
    ]
    both = losses.swapped_prediction(scores, 2, **SETTINGS), torch.stack(pairs).mean()
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(loss, scores) for loss in both))


@pytest.mark.parametrize("views", [1, 3])
@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        (50 * torch.eye(4).repeat(2, 1), -5.5452),
        (torch.zeros(8, 4), -4.1589),
        (50 * torch.eye(4)[[0] * 8], 0),
    ],
)
def test_the_information_loss_on_cases_worked_by_hand(logits, expected, views):
    loss = losses.information(logits.repeat(views, 1, 1), torch.eye(8).repeat(views, 1, 1), 4)
    assert loss.item() == pytest.approx(expected, abs=1e-4)


def test_only_logits_past_five_are_penalised():
    assert losses.logit_penalty(torch.tensor([[[7.0, -6], [5, 0]]])).item() == pytest.approx(0.015)


def test_the_head_alone_recovers_blobs():
    points, classes = make_blobs(120, 8, centers=3, random_state=0)
    points = torch.tensor(points, dtype=torch.float32)
    shares = (-torch.cdist(points, points[:24])).softmax(dim=1)
    head = seeded(lambda: cluster_head(8, 32, 3))
    for _ in range(60):
        head.zero_grad()
        losses.information(head(points)[None], shares[None], 4).backward()
        for parameter in head.parameters():
            parameter.data -= 0.3 * parameter.grad
    assert adjusted_rand_score(classes, head(points).argmax(dim=1)) == 1
