import weakref
from unittest import mock

import numpy as np
import pytest
import torch
from tests.kernels.cases import blobs

from clust import kernels
from clust.errors import InputError
from clust.kernels import gpu, knn_graph, placement, prefer_device, record_backends
from clust.threads import limit_threads, map_blocks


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
@pytest.mark.parametrize(
    ("rows", "exact", "chosen"),
    [(10**5, False, "cuda"), (10**6, False, "cpu"), (10**6, True, "cuda")],
)
def test_an_approximate_search_outgrows_the_gpus_exact_one(rows, exact, chosen):
    x, options = np.broadcast_to(np.float32(0), (rows, 256)), {"k": 15, "exact": exact}
    with prefer_device("cuda"):
        assert kernels.knn.KERNEL.choose_for("auto", (x, None), options)[0] == chosen


def backends_of(work, *arrays):
    """Where `work` would run, without running it."""
    with (
        prefer_device("cuda"),
        record_backends() as used,
        mock.patch.object(kernels.dispatch.Kernel, "module") as module,
        mock.patch.object(gpu, "run", return_value=(None, None)),
    ):
        for name in ("score", "samples", "forward", "backward"):
            getattr(module.return_value, name).return_value = None, None
        work(*arrays)
    return set(used.values())


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize(("rows", "chosen"), [(3000, "cpu"), (20_000, "cuda")])
@pytest.mark.parametrize("partitions", [1, 3, 4, 64])
def test_the_number_of_partitions_does_not_choose_the_back_end(rows, chosen, partitions):
    x, labels = np.zeros((rows, 256), np.float32), np.zeros((partitions, rows), int)
    assert backends_of(kernels.silhouette_samples, x, labels) == {chosen}
    assert backends_of(kernels.score_population, x, np.zeros((rows, 15), int), labels) == {chosen}


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize(("rows", "chosen"), [(20_000, "cpu"), (25_000, "cuda")])
def test_both_passes_of_the_default_attention_run_in_one_place(rows, chosen):
    values, scores = np.zeros((rows, 4, 24), np.float32), np.zeros((rows, 4), np.float32)
    given = values, scores, scores, kernels.AttentionGraph(np.zeros((rows, 16), int))
    kept = values, np.zeros((rows, 16, 4), np.float32)
    assert backends_of(kernels.attention_forward, *given) == {chosen}
    assert backends_of(kernels.attention_backward, values, *given, *kept) == {chosen}


@pytest.mark.usefixtures("free_copies")
@pytest.mark.parametrize(
    ("where", "error"),
    [
        ("clust.kernels.gpu.Launcher.prepare", torch.OutOfMemoryError()),
        ("clust.kernels.placement.moved", torch.OutOfMemoryError()),
        ("clust.kernels.gpu._launcher", RuntimeError("CUDA error: out of memory")),
        ("clust.kernels.gpu.Launcher.prepare", RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")),
    ],
)
def test_a_full_gpu_leaves_numpy_input_to_the_cpu(where, error):
    x = blobs(60, 8)
    with prefer_device("cuda"), record_backends() as used, mock.patch(where, side_effect=error):
        found = everything(x)
        with pytest.raises(InputError, match=r"knn_graph cannot run on the GPU: .* free memory"):
            knn_graph(x, 5, backend="cuda")
    assert set(used.values()) == {"cpu"}
    for one, truth in zip(found, everything(x), strict=True):
        np.testing.assert_array_equal(one, truth)


@pytest.mark.usefixtures("emulated")
def test_a_full_gpu_refuses_its_own_tensors():
    with (
        mock.patch.object(torch.Tensor, "is_cuda", True),
        mock.patch.object(gpu.Launcher, "prepare", side_effect=torch.OutOfMemoryError),
        pytest.raises(InputError, match="too little free memory"),
    ):
        knn_graph(torch.eye(3), 1)


@pytest.mark.usefixtures("free_copies")
def test_a_full_gpu_gives_up_its_copies_and_the_cpu_keeps_the_effort():
    x = np.random.default_rng(0).standard_normal((5000, 64), np.float32)
    x.flags.writeable = False
    full = mock.patch("clust.kernels.knn.gpu.search", side_effect=torch.OutOfMemoryError)
    with prefer_device("cuda"), full:
        found = knn_graph(x, 5, exact=False, effort=1)
        assert not placement.preference.get()._copies
    np.testing.assert_array_equal(found, knn_graph(x, 5, exact=False, effort=1))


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
