"""Faults are injected into devices and back ends: the result must stand, with one message."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from tests.kernels.cases import blobs
from tests.kernels.test_placement import everything

from clust import ClustWarning, InputError, kernels
from clust.kernels import device, dispatch, gpu, knn_graph, prefer_device, record_backends

X = blobs(60, 8)
FUNCTIONS = {
    "knn_graph": "search",
    "score_population": "score",
    "sinkhorn": "balance",
    "center_update": "update",
    "graph_attention": "backward",
    "layout": "run",
    "transformer": "attend",
}


@pytest.fixture(autouse=True)
def unchecked():
    with mock.patch.dict(dispatch._faults, clear=True):
        yield


def spoil(monkeypatch, name, module, fault):
    module = dispatch._kernels[name].module(module)
    real = getattr(module, FUNCTIONS[name])

    def faulty(*arrays, **options):
        if isinstance(fault, Exception):
            raise fault
        *others, last = real(*arrays, **options)
        return *others, last * fault

    monkeypatch.setattr(module, FUNCTIONS[name], faulty)


def on_the_gpu(**lacking):
    told = []
    with (
        mock.patch.object(dispatch, "_lacking", lacking.get),
        prefer_device("cuda"),
        record_backends() as used,
        kernels.report_faults(told.append),
    ):
        found = everything(X)
    for one, truth in zip(found, everything(X), strict=True):
        np.testing.assert_allclose(one, truth, atol=1e-4)
    del used["sinkhorn"]  # NumPy input to it stays on the CPU.
    return set(used.values()), set(told)


def test_every_kernel_has_a_case_that_its_cpu_version_passes(cpu_level):
    assert all(kernel._case for kernel in dispatch._kernels.values())
    assert kernels.describe_backends().faults == []


def test_a_sound_gpu_back_end_passes(on_gpu):
    dispatch._faults.clear()
    assert kernels.knn.KERNEL.obstacle(on_gpu) is None


@pytest.mark.parametrize("fault", [1.2, np.nan, RuntimeError("broken")])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_faulty_cpu_version_gives_way_to_the_reference(monkeypatch, name, fault):
    if lack := dispatch._kernels[name].lack("cpu"):
        pytest.skip(lack)
    spoil(monkeypatch, name, "cpu", fault)
    report = kernels.describe_backends()
    assert {status.name: status.on_cpu for status in report.kernels}[name] == "reference"
    assert len(report.faults) == 1
    assert name in report.faults[0]


def test_a_direct_caller_is_warned_and_a_named_back_end_raises(monkeypatch):
    spoil(monkeypatch, "knn_graph", "cpu", 2)
    with pytest.warns(ClustWarning, match="wrong results for knn_graph"):
        found = knn_graph(X, 3)
    np.testing.assert_array_equal(found, knn_graph(X, 3, backend="reference"))
    with pytest.raises(InputError, match="wrong results"):
        knn_graph(X, 3, backend="cpu")


@pytest.mark.usefixtures("free_copies")
@pytest.mark.parametrize("fault", [0.9, AttributeError("from_external"), RuntimeError("a\nb")])
def test_a_faulty_gpu_back_end_gives_way_to_the_cpu(monkeypatch, fault):
    dispatch._faults.clear()
    spoil(monkeypatch, "layout", "gpu", fault)
    used, (message,) = on_the_gpu(cupy="absent")
    assert used == {"cpu"}
    assert "cuda back end is not used" in message
    assert "\n" not in message


@pytest.mark.usefixtures("free_copies")
@pytest.mark.parametrize("after_its_check", [False, True])
def test_an_extension_that_the_driver_refuses_gives_way_to_cupy(after_its_check):
    working = gpu._launcher()

    def launcher(backend, _):
        if backend == "cuda":
            raise RuntimeError("CUDA driver version is insufficient for CUDA runtime version")
        return working

    gpu._launcher.side_effect = launcher
    if not after_its_check:
        dispatch._faults.clear()
    used, (message,) = on_the_gpu()
    assert used == {"cupy"}
    assert "driver version is insufficient" in message


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (lambda right: right * 1.001, None),
        (lambda right: -right, "torch gives wrong results on it"),
        (lambda right: right * np.nan, "torch gives wrong results on it"),
        (
            mock.Mock(side_effect=RuntimeError("CUDA error: no kernel image\nSearch for it")),
            "torch fails on it (CUDA error: no kernel image)",
        ),
    ],
)
def test_the_device_must_match_the_cpu(monkeypatch, fault, told):
    right = device._tiny_network("cpu")
    monkeypatch.setattr(device, "_tiny_network", lambda at: fault(right) if at == "cuda" else right)
    assert device.gpu_fault.__wrapped__() == told


def test_checking_loads_nothing_heavy_even_beside_a_cuda_build_of_torch():
    code = (
        "import sys, importlib.metadata as m; m.version = lambda _: '2.13.0'\n"
        "from clust.kernels import device, dispatch\n"
        "assert device.gpu_absence()\n"
        "[k.obstacle('cpu') for k in dispatch._kernels.values() if k.language == 'c++']\n"
        "assert not {'torch', 'scipy', 'numba'} & set(sys.modules)"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", code], check=True, env=hidden)


@pytest.mark.parametrize("mode", [0o700, 0o777])
def test_a_read_only_install_keeps_compiled_code_where_only_its_user_can_write(tmp_path, mode):
    (tmp_path / "installed.py").write_text(
        "from clust.kernels.jit import jit\n@jit\ndef double(n):\n    return 2 * n\n"
    )
    # Files in the way of folders, as permissions do not stop root.
    (tmp_path / "__pycache__").touch()
    (private := tmp_path / f"clust-numba-{os.getuid()}").mkdir()
    private.chmod(mode)
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "__pycache__"))
    environment = os.environ | homeless | {"CLUST_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    code = "import installed; assert installed.double(2) == 4"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path, env=environment)
    assert any(private.rglob("*.nbc")) == (mode == 0o700)
