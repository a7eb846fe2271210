import weakref
from unittest import mock

import numpy as np
import pytest
import torch
from tests.kernels.cases import blobs
from tests.kernels.conftest import using

from clust import kernels
from clust.kernels import gpu, knn_graph, placement, prefer_device, record_backends
from clust.threads import limit_threads, map_blocks


@pytest.fixture
def emulated(request):
    with using(request, "emulated"):
        yield


def everything(x):
    neighbors = np.arange(5 * len(x)).reshape(-1, 5) % len(x)
    labels = neighbors.T[:2] % 7
    starts, weights = np.arange(len(x) + 1) * 5, np.ones(neighbors.size)
    given = x[:, None], x[:, :1], x[:, 1:2], kernels.AttentionGraph(neighbors)
    forward = kernels.attention_forward(*given)
    return (
        *knn_graph(x, 5),
        *kernels.score_population(x, neighbors, labels),
        *kernels.silhouette_samples(x, labels),
        *kernels.attention_backward(x[:, None], *given, *forward),
        kernels.layout_epochs(x, starts, neighbors.ravel(), weights, epochs=1),
        kernels.sinkhorn(x),
    )


@pytest.mark.usefixtures("emulated")
def test_only_calls_that_repay_the_copies_go_to_the_gpu(monkeypatch):
    x = blobs(60, 8)
    with prefer_device("cuda"), record_backends() as used:
        expected = everything(x)
    assert set(used.values()) == {"cpu"}

    monkeypatch.setattr(placement, "_CALL_SECONDS", 0)
    monkeypatch.setattr(placement, "_BYTES_PER_SECOND", np.inf)
    with prefer_device(torch.device("cuda:1")), record_backends() as used, limit_threads(2):
        found = map_blocks(lambda start, _: start and everything(x), 2, 1)[1]
        assert gpu._launcher.call_args.args == ("cuda", torch.device("cuda:1"))
        with prefer_device("cpu"), record_backends() as inner:
            kernels.center_update(x, np.zeros(60, int), x)
    assert used == dict.fromkeys(used, "cuda") | inner | {"sinkhorn": "cpu"}
    for one, truth in zip(found, expected, strict=True):
        assert isinstance(one, np.ndarray)
        np.testing.assert_allclose(one, truth, atol=1e-4)


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize(("device", "chosen"), [("cuda", "cuda"), ("cpu", "cpu"), (None, "cpu")])
def test_a_large_search_follows_the_preference(device, chosen):
    x = np.broadcast_to(np.float32(0), (100_000, 256))
    with prefer_device(device):
        assert kernels.knn.KERNEL.choose_for("auto", (x, None), {"k": 15})[0] == chosen
        assert kernels.knn.KERNEL.choose_for("auto", (x[:10], x), {"k": 1})[0] == "cpu"
        assert kernels.knn.KERNEL.choose_for("cpu", (x, None), {"k": 15})[0] == "cpu"


@pytest.mark.usefixtures("emulated")
def test_the_gpu_searches_exactly_where_the_cpu_would_use_cells():
    exact = mock.patch("clust.kernels.knn.gpu.search", return_value=(torch.ones(1),) * 2)
    with prefer_device("cuda"), exact as search:
        knn_graph(blobs(5000, 64), 15, exact=False)
    search.assert_called_once()


def test_constant_arrays_stay_until_they_die_or_the_block_ends():
    first, second, changing = (np.ones(1 << 18) for _ in range(3))
    view = changing.view()
    first.flags.writeable = second.flags.writeable = view.flags.writeable = False

    def put(array):
        return placement.preference.get().moved(array, torch.device("meta"))

    with prefer_device("cuda"):
        assert put(first) is put(first)
        assert put(changing) is not put(changing)
        assert put(view) is not put(view)
        copies = weakref.ref(put(first)), weakref.ref(put(second))
        del first
        assert [copy() is None for copy in copies] == [True, False]
    assert copies[1]() is None
