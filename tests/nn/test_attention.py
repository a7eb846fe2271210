import pytest
import torch
from torch.nn.functional import leaky_relu

from clust.nn.attention import AttentionGraph, graph_attention

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", ["auto", "reference"])
@pytest.mark.parametrize("targets", [20, 7])
def test_matches_autograd_of_the_formula(device, backend, targets):
    random = torch.Generator().manual_seed(0)
    shapes = (20, 3, 5), (20, 3), (targets, 3), (targets, 6), (targets, 3, 5)
    *inputs, bias, upstream = (torch.randn(s, generator=random).to(device) for s in shapes)
    values, source, target = (one.requires_grad_() for one in inputs)
    neighbors = torch.randint(20, (targets, 6), generator=random).to(device)
    bias[::2, 0] = -torch.inf
    logits = leaky_relu(target[:, None] + source[neighbors], 0.2) + bias[..., None]
    expected = (logits.softmax(1)[..., None] * values[neighbors]).sum(1)
    gradients = torch.autograd.grad(expected, inputs, upstream)
    for graph in (neighbors, AttentionGraph(neighbors, 20)):
        out = graph_attention(values, source, target, graph, bias, backend=backend)
        torch.testing.assert_close(out, expected)
        torch.testing.assert_close(torch.autograd.grad(out, inputs, upstream), gradients)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_keeps_the_dtype(dtype):
    values = torch.ones(2, 1, 3, dtype=dtype, requires_grad=True)
    out = graph_attention(values, values[..., 0], values[..., 1], [[0, 1], [1, 1]])
    out.sum().backward()
    assert out.dtype == values.grad.dtype == dtype
    assert values.grad[:, 0, 2].tolist() == [0.5, 1.5]
