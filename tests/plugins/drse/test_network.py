import pytest
import torch

from clust.nn.seeding import seeded
from clust_plugins.drse.network import Autoencoder


@pytest.mark.parametrize("channels", [1, 3])
def test_the_decoder_restores_any_shape(channels):
    sizes = [(side, side) for side in (8, 16, 18, 28, 32)] + [(n, 32 - n) for n in range(9, 16)]
    for height, width in sizes:
        network = seeded(lambda: Autoencoder(height, width, channels, 5))  # noqa: B023
        images = torch.ones(2, channels, height, width)
        assert network(images).shape == (2, 5)
        assert network.decode(network(images)).shape == images.shape


def test_the_papers_parameter_count():
    network = seeded(lambda: Autoencoder(28, 28, 1, 10))
    assert sum(parameter.numel() for parameter in network.parameters()) == 275_467
