import pytest
import torch
from torch import nn

from clust.nn.seeding import seeded, torch_generator
from clust_plugins.drse.layers import Inner, InnerTransposed, Output, Transposed


@pytest.mark.parametrize(
    ("kind", "plain", "arguments"),
    [
        (Inner, nn.Conv2d, (4, 6, 3, 2, (0, 1))),
        (Inner, nn.Conv2d, (4, 6, 3, 2, (1, 0))),
        (InnerTransposed, nn.ConvTranspose2d, (4, 6, 3, 2, (0, 1), (1, 0))),
        (InnerTransposed, nn.ConvTranspose2d, (4, 6, 3, 2, (1, 0), (1, 1))),
        (Transposed, nn.ConvTranspose2d, (4, 6, 5, 2, 2, (0, 1))),
        (Output, nn.ConvTranspose2d, (4, 1, 3, 2, 1, (0, 1))),
        (Output, nn.ConvTranspose2d, (4, 3, 3, 2, 1, (1, 0))),
    ],
)
def test_each_form_has_the_values_and_gradients_of_torchs_layer(kind, plain, arguments):
    layer = seeded(lambda: kind(*arguments))
    maps = torch.randn(2, 4, 5, 8, generator=torch_generator(0), requires_grad=True)
    ours, theirs = (
        (output, *torch.autograd.grad(output.square().sum(), [maps, layer.weight, layer.bias]))
        for output in (layer(maps), plain.forward(layer, maps))
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
