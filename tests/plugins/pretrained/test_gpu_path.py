"""What a GPU runs, with the CPU standing in for it."""

import numpy as np
import pytest
import torch

from clust import Context
from clust_plugins.pretrained import batches, pretrained, vit_torch
from clust_plugins.pretrained.crop import central_crop
from clust_plugins.pretrained.dinov2 import Dinov2


@pytest.mark.parametrize(("dtype", "error"), [("float16", 0.05), ("float32", 1e-4)])
def test_batches_give_the_vectors_of_the_cpu(tiny_dinov2, photos, dtype, error, monkeypatch):
    monkeypatch.setattr(batches, "BATCH", 2)
    exact = Dinov2(weights=str(tiny_dinov2), precision="float32")
    network = exact.network(
        exact.find_weights(Context()), pretrained.Runtime("torch", "cpu", dtype)
    )
    crops = photos.read(lambda picture: central_crop(picture, exact=True))
    vectors = np.concatenate([*batches.run_in_batches(network.start, crops)])
    np.testing.assert_allclose(vectors, exact.transform(photos, Context()), atol=error)


def before_and_after_compiling(weights):
    source = Dinov2(weights=weights).find_weights(Context())
    network = Dinov2.network(source, pretrained.Runtime("torch", "cpu", "float16"))
    network.pictures_seen = vit_torch.COMPILE_AFTER - 1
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
