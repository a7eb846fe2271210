import copy

import pytest
import torch
from torch.nn import functional

from clust.nn.seeding import seeded
from clust_plugins.sweac.ear import Ear
from clust_plugins.sweac.network import Backbone


def literal(ear, maps):
    """The block step by step, with each group as an image of its own."""
    field, (height, width) = ear.field, maps.shape[2:]
    x = maps.reshape(len(maps) * ear.groups, -1, height, width)
    strip = torch.cat([x.mean(dim=3), x.mean(dim=2)], dim=2)[..., None]
    slots = field.weigh(functional.avg_pool2d(strip, 3, 1, 1)).unflatten(1, (-1, 9)).softmax(dim=2)
    gates = field.mix(slots.flatten(1, 2) * field.norm(field.view(strip)).relu()).sigmoid()
    rows, columns = gates.split([height, width], dim=2)
    gated, local = ear.norm(x * rows * columns.transpose(2, 3)), ear.local(x)
    first, second = (y.mean(dim=(2, 3), keepdim=True).softmax(dim=1) for y in (gated, local))
    return (x * (first * local + second * gated).sum(dim=1, keepdim=True).sigmoid()).view_as(maps)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("size", [(8, 8), (5, 9), (3, 2)])
@pytest.mark.parametrize("training", [True, False])
def test_values_and_gradients_are_those_of_the_literal_form(size, training):
    ear, maps = seeded(lambda: (Ear(12, 3).train(training), torch.randn(4, 12, *size)))
    seeded(lambda: [torch.nn.init.normal_(parameter) for parameter in ear.parameters()])
    twin = copy.deepcopy(ear)
    output, expected = ear(maps), literal(twin, maps)
    torch.testing.assert_close(output, expected, atol=1e-4, rtol=1e-4)
    assert (output.abs() <= maps.abs()).all()
    (output.square().sum() + expected.square().sum()).backward()
    for ours, theirs in zip(ear.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=2e-3, rtol=2e-3)


def test_groups_must_divide_the_channels():
    with pytest.raises(ValueError, match="do not divide"):
        Ear(12, 5)


def test_parameter_counts():
    with torch.device("meta"):
        assert [count(Ear(channels, 8)) for channels in (64, 128, 256)] == [2048, 6400, 22016]
        assert count(Backbone(32, 3, 64, 2, None)) == 11_168_832
        assert count(Backbone(32, 3, 64, 2, 8)) == 11_168_832 + 2048 + 6400 + 22016
