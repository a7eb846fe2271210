"""The compiled form of the GPU's network, with the CPU standing in for it."""

import numpy as np
import pytest
import torch

from clust import Context
from clust.nn.transformer import Runtime, gpu
from clust_plugins.pretrained.dinov2 import Dinov2
from clust_plugins.pretrained.preparation import Preparation


def before_and_after_compiling(weights):
    source = Dinov2(weights=weights).find_weights(Context())
    network = Dinov2.network(source, Preparation(), Runtime("torch", "cpu", "float16"))
    network.transformer.sequences_seen = gpu.COMPILE_AFTER - 1
    crops = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)
    return [network(crops) for _ in range(3)]


def test_compiling_is_tried_once_and_late_and_may_fail(tiny_dinov2, monkeypatch):
    calls = []

    def broken(*arguments):
        calls.append(arguments)
        raise RuntimeError("no compiler")

    monkeypatch.setattr(torch, "compile", lambda function, dynamic: broken)
    before, *after = before_and_after_compiling(tiny_dinov2)
    np.testing.assert_array_equal(after, [before, before])
    assert len(calls) == 1


@pytest.mark.slow
def test_the_compiled_network_agrees(tiny_dinov2):
    from torch._dynamo.utils import counters

    torch.compiler.reset()
    counters.clear()
    before, after, _ = before_and_after_compiling(tiny_dinov2)
    np.testing.assert_allclose(after, before, atol=0.02)
    assert counters["stats"]["unique_graphs"] == 1
