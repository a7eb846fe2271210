import doctest
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from tests.kernels.cases import blobs

from clust import kernels
from clust.errors import InputError
from clust.kernels import center_update, dispatch, knn_graph, record_backends, sinkhorn
from clust.threads import limit_threads, map_blocks


def run_python(code, **environment):
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)


def test_import_loads_neither_torch_nor_numba():
    run_python("import sys, clust.kernels; assert not {'torch', 'numba'} & set(sys.modules)")


def test_jit_works_where_nothing_can_be_cached():
    # Code given on the command line has no file, and so no place for a cache.
    run_python("from clust.kernels.jit import jit; assert jit(lambda n: n + 1)(1) == 2")


@pytest.mark.skipif(os.environ.get("CLUST_REQUIRE_NATIVE") != "1", reason="the build is optional")
def test_the_extension_was_built():
    assert "c++" not in kernels.describe_backends().missing


def test_tensors_stay_tensors_on_their_device(backend):
    device = "cuda" if backend in dispatch.GPU_BACKENDS and torch.cuda.is_available() else "cpu"
    x = torch.from_numpy(blobs(30, 4)).to(device, torch.bfloat16).requires_grad_()
    labels = torch.arange(30, device=device) % 3

    def everything(x, labels):
        indices, distances = knn_graph(x, 3, backend=backend)
        return (
            indices,
            distances,
            sinkhorn(x, backend=backend),
            *center_update(x, labels, x[:3], backend=backend),
            *kernels.score_population(x, indices, labels[None], backend=backend),
        )

    arrays = everything(x.float().numpy(force=True), labels.numpy(force=True))
    for tensor, array in zip(everything(x, labels), arrays, strict=True):
        assert tensor.device == x.device
        assert isinstance(array, np.ndarray | np.generic)
        np.testing.assert_array_equal(tensor.numpy(force=True), array)


def test_a_mixture_of_arrays_and_tensors_is_refused():
    with pytest.raises(InputError, match="NumPy and torch on cpu"):
        knn_graph(np.eye(3), 1, queries=torch.eye(3))


def test_records_reach_into_pool_threads_and_nest():
    with record_backends() as outer:
        center_update(np.eye(2), [0, 1], np.eye(2))
        with record_backends() as inner, limit_threads(2):
            map_blocks(lambda *_: sinkhorn(np.eye(2), backend="reference"), 4, 1)
    knn_graph(np.eye(2), 1)
    assert inner == {"sinkhorn": "reference"}
    assert outer == {"center_update": "cpu", "sinkhorn": "reference"}


def test_without_the_extension_auto_falls_back_and_a_name_raises(monkeypatch):
    monkeypatch.setitem(dispatch._NEEDS, "c++", ("clust.kernels._absent", "get a compiler"))
    monkeypatch.setattr(dispatch, "_lacking", dispatch._lacking.__wrapped__)
    with record_backends() as used:
        knn_graph(np.eye(2), 1)
    assert used == {"knn_graph": "reference"}
    with pytest.raises(InputError, match="get a compiler"):
        knn_graph(np.eye(2), 1, backend="cpu")
    report = kernels.describe_backends()
    assert report.cpu_level is None
    assert "get a compiler" in report.missing["c++"]
    running = {status.name: status.on_cpu for status in report.kernels}
    assert (running["knn_graph"], running["center_update"]) == ("reference", "cpu")


@pytest.mark.parametrize(
    ("absent", "chosen"), [([], "cuda"), (["cuda"], "cupy"), (["cuda", "cupy"], "cpu")]
)
def test_auto_on_a_gpu_takes_the_best_that_is_there(monkeypatch, absent, chosen):
    monkeypatch.setattr(dispatch, "_lacking", dict.fromkeys(absent, "absent").get)
    monkeypatch.setattr(dispatch, "_faults", {"cuda": None, "cupy": None})
    assert kernels.knn.KERNEL.choose("auto", on_gpu=True) == chosen


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threaded_kernels_run_in_a_forked_child():
    run_python(
        "import os, numpy as np; from clust.kernels import knn_graph\n"
        "x = np.random.default_rng(0).random((1500, 40)); first = knn_graph(x, 20)[0]\n"
        "if not os.fork(): os._exit(int((knn_graph(x, 20)[0] != first).any()))\n"
        "assert os.wait()[1] == 0"
    )


def test_callers_on_several_threads_share_the_helpers():
    x = blobs(1500, 40)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: knn_graph(x, 20)[0], range(8))
    assert (first == others).all()


def test_an_unknown_back_end():
    with pytest.raises(InputError, match="Unknown back end 'gpu'"):
        sinkhorn(np.eye(2), backend="gpu")


@pytest.mark.parametrize("module", [kernels.knn, kernels.transport])
def test_the_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed
