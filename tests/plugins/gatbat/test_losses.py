import math

import pytest
import torch
from torch.nn import functional

from clust.nn.attention import AttentionGraph
from clust.nn.seeding import seeded
from clust_plugins.gatbat import losses

N, K = 12, 4
#: Each node with the two on either side, which is symmetric.
RING = (torch.arange(N)[:, None] + torch.tensor([-2, -1, 1, 2])) % N
GRAPH = AttentionGraph(RING)


def test_equal_rows_are_consistent():
    log_p = torch.tensor([1.0, 0.0, -2.0, 0.5]).log_softmax(0).repeat(N, 1)
    assert losses.consistency(log_p, GRAPH).item() == pytest.approx(0, abs=1e-6)


def test_consistency_is_the_kl_from_the_mean_of_the_neighbours_with_both_gradients():
    logits = seeded(lambda: torch.randn(N, K)).requires_grad_()
    p = logits.softmax(dim=1)
    plain = (p * (p / p[RING].mean(dim=1)).log()).sum() / N
    ours = losses.consistency(logits.log_softmax(dim=1), GRAPH)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (ours, plain)))


def test_uniform_rows_have_full_entropy_and_perfect_balance():
    log_p = torch.zeros(N, K).log_softmax(dim=1)
    assert losses.entropy(log_p).item() == pytest.approx(math.log(K))
    assert losses.balance(log_p.exp()).item() == pytest.approx(0, abs=1e-6)


def test_only_the_balance_objects_to_one_confident_cluster():
    log_p = torch.tensor([200.0, 0, 0, 0]).log_softmax(0).repeat(N, 1)
    assert losses.consistency(log_p, GRAPH) + losses.entropy(log_p) == pytest.approx(0, abs=1e-6)
    assert losses.balance(log_p.exp()).item() == pytest.approx(math.log(K), abs=1e-5)


def test_gradients_stay_finite_at_the_lowest_temperature():
    cosines = seeded(lambda: torch.randn(N, K)).sign().requires_grad_()
    log_p = (cosines * 10 / 0.05).log_softmax(dim=1)
    total = losses.consistency(log_p, GRAPH) + losses.entropy(log_p) + losses.balance(log_p.exp())
    assert torch.autograd.grad(total, cosines)[0].isfinite().all()


def test_self_labelling_distils_every_item_and_labels_only_the_sure():
    teacher = torch.tensor([[0.9, 0.1], [0.4, 0.6]])
    student = torch.tensor([[0.5, 0.5], [0.2, 0.8]])
    distilled, labelled = losses.self_labelling(student.log(), teacher.log())
    torch.testing.assert_close(distilled, (teacher * (teacher / student).log()).sum() / 2)
    assert labelled.item() == pytest.approx(math.log(2))
    assert losses.self_labelling(student[1:].log(), teacher[1:].log())[1] == 0


def test_the_ratio_cut_of_hard_labels_is_the_cut_over_the_size():
    labels = torch.tensor([0, 0, 0, 0, 0, 1, 1, 2, 2, 2, 0, 2])
    crossing = (labels[RING] != labels[:, None]).sum(dim=1)
    ratio = (labels.bincount(crossing) / labels.bincount()).sum().item()
    loss = losses.ratio_cut(functional.one_hot(labels).float(), GRAPH)
    assert loss.item() == pytest.approx(2 * N / RING.numel() * ratio)


def test_disconnected_cliques_have_no_cut():
    cliques = AttentionGraph(torch.tensor([[1, 2], [0, 2], [0, 1], [4, 5], [3, 5], [3, 4]]))
    assert losses.ratio_cut(torch.eye(2).repeat_interleave(3, dim=0), cliques) == 0
