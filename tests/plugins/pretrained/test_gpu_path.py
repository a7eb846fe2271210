"""What a GPU runs, with the CPU standing in for it."""

import numpy as np
import pytest
import torch

from clust import Context
from clust_plugins.pretrained import batches, pretrained, vit_torch
from clust_plugins.pretrained.dinov2 import Dinov2


@pytest.fixture
def requests(monkeypatch):
    """Runs what is asked of CUDA on the CPU, and lists it."""
    asked = []
    empty, tensor, to = torch.empty, torch.tensor, torch.Tensor.to

    class Event:
        def __init__(self, *, blocking):
            pass

        def record(self):
            asked.append("record")

        def synchronize(self):
            asked.append("wait")

    def pinned(shape, *, dtype, pin_memory):
        asked.append(f"{dtype} pinned={pin_memory}")
        return empty(shape, dtype=dtype)

    def copy(self, device, *, non_blocking):
        asked.append(f"{self.dtype} to {device} background={non_blocking}")
        return to(self, "cpu")

    monkeypatch.setattr(torch, "empty", pinned)
    monkeypatch.setattr(torch, "tensor", lambda array, device, dtype: tensor(array, dtype=dtype))
    monkeypatch.setattr(torch.Tensor, "to", copy)
    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(batches, "BATCH", 2)
    yield asked
    pretrained._load.cache_clear()


@pytest.mark.parametrize(("precision", "error"), [("fast", 0.05), ("float32", 1e-4)])
def test_bytes_go_up_and_vectors_come_down_in_the_background(
    tiny_dinov2, photos, precision, error, request
):
    exact = Dinov2(weights=str(tiny_dinov2), precision="float32")
    expected = exact.transform(photos, Context())
    asked = request.getfixturevalue("requests")
    vectors = exact.replace(precision=precision).transform(photos, Context(device="cuda"))
    np.testing.assert_allclose(vectors, expected, atol=error)
    assert asked.count("wait") == 3
    assert [one for one in asked if one != "wait"] == 3 * [
        "torch.uint8 pinned=True",
        "torch.uint8 to cuda background=True",
        "torch.float32 to cpu background=True",
        "record",
    ]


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
