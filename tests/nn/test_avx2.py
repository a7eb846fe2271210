"""The networks' gradients on a processor with only AVX2, where oneDNN runs other code."""

import os
import subprocess
import sys

import torch

from clust.nn.seeding import seeded
from clust_plugins.drse.network import Autoencoder
from clust_plugins.fsac.network import Tokenizer
from clust_plugins.sweac.ear import Ear
from clust_plugins.sweac.network import BasicBlock


def check(layer, *shape):
    """Against torch's own loops."""
    maps = torch.randn(24, *shape)
    if maps.ndim == 4:
        maps = maps.to(memory_format=torch.channels_last)
    gradients = []
    for by_onednn in (True, False):
        torch.backends.mkldnn.enabled = by_onednn
        parts = torch.autograd.grad(layer(maps).square().sum(), list(layer.parameters()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
    assert (gradients[0] - gradients[1]).norm() < 0.01 * gradients[1].norm(), (layer, shape)


def check_all(widths, sides):
    torch.manual_seed(0)
    for side in sides:
        for width in widths:
            check(BasicBlock(width, 2 * width), width, side, side)
            check(BasicBlock(width, width), width, side, side)
            check(Ear(width, 1), width, side, side)
        for channels in (1, 3):
            network = seeded(lambda: Autoencoder(side, side, channels, 4))  # noqa: B023
            network.register_forward_hook(lambda self, _, latent: self.decode(latent))
            check(network, channels, side, side)
            check(Tokenizer((channels, side, side)), channels, side, side)
        check(Tokenizer((1, side)), 1, side)


def test_gradients_are_right_at_narrow_widths():
    # The level is read once, as torch starts.
    held = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MALLOC_PERTURB_": "85"}
    subprocess.run([sys.executable, __file__], env=os.environ | held, check=True, timeout=300)


if __name__ == "__main__":
    for threads in (1, 2):
        torch.set_num_threads(threads)
        check_all(widths=(1, 2, 3, 4, 7, 9), sides=(8, 14))
