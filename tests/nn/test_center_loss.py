import torch

from clust.nn.center_loss import center_loss


def test_matches_autograd_of_the_formula():
    x = torch.tensor([[0.0, 0], [2, 0], [4, 4]], requires_grad=True)
    labels, centers = torch.tensor([0, 0, 1]), torch.tensor([[0.0, 0], [4, 2], [9, 9]])
    loss, moved = center_loss(x, labels, centers)
    expected = (x - centers[labels]).square().sum() / 6
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(3 * one, x) for one in (loss, expected)))
    torch.testing.assert_close(moved, torch.tensor([[1 / 3, 0], [4, 2.5], [9, 9]]))
    assert not moved.requires_grad
