"""The device code compiles, with or without a GPU. The `backend` fixture checks its results."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from clust.errors import InputError
from clust.kernels import gpu, sinkhorn

NVCC = os.environ.get("CUDACXX") or shutil.which("nvcc")
needs_nvcc = pytest.mark.skipif(not NVCC, reason="needs nvcc")


def assert_has_every_kernel(ptx):
    listed = re.findall(r"DO\((\w+)\)", (gpu.SOURCES / "kernels.cuh").read_text())
    assert sorted(re.findall(r"\.entry (\w+)", ptx)) == sorted(listed) != []


@needs_nvcc
def test_nvcc_compiles_without_warnings_or_spills(tmp_path):
    command = [NVCC, "-x", "cu", "-std=c++17", "-cubin", "-arch=sm_90", "-keep"]
    strict = ["-Werror", "all-warnings", "-Xptxas=--warn-on-local-memory-usage"]
    subprocess.run([*command, *strict, gpu.SOURCES / "kernels.cuh"], check=True, cwd=tmp_path)
    assert_has_every_kernel((tmp_path / "kernels.ptx").read_text())


def test_nvrtc_compiles_what_cupy_is_given():
    found = [path for root in sys.path for path in Path(root).glob("nvidia/*/lib/libnvrtc.so.*")]
    if not found:
        pytest.skip("needs NVRTC: pip install nvidia-cuda-nvrtc")
    for builtins in found[0].parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    nvrtc, program = ctypes.CDLL(str(found[0])), ctypes.c_void_p()
    source = gpu.whole_source().encode()
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"all.cu", 0, None, None)

    def fetch(what):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    # CuPy adds all but the first.
    options = b"--std=c++17 --device-as-default-execution-space -ftz=true -arch=sm_75".split()
    pointers = (ctypes.c_char_p * len(options))(*options)
    status = nvrtc.nvrtcCompileProgram(program, len(options), pointers)
    assert (status, fetch("ProgramLog")) == (0, "")
    assert_has_every_kernel(fetch("PTX"))


@needs_nvcc
@pytest.mark.skipif(os.environ.get("CLUST_REQUIRE_NATIVE") != "1", reason="the build is optional")
def test_the_extension_loads_and_checks_its_arguments():
    with pytest.raises(ValueError, match="no kernel knn_select with these arguments"):
        import_module("clust.kernels._cuda").launch("knn_select", 0, 0, 1, 32, [0])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA device")
def test_a_bad_value_on_the_gpu_is_raised_by_wait_at_the_latest():
    def work():
        sinkhorn(torch.full((4, 4), torch.nan, device="cuda"))
        gpu.wait()

    with pytest.raises(InputError, match="NaN"):
        work()
    gpu.wait()


def shaped(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def ints(*shape):
    return shaped(*shape, dtype=torch.int32)


def longs(*shape):
    return shaped(*shape, dtype=torch.int64)


MILLION = 1_000_000
NODES = shaped(30_000, 3, 111), shaped(30_000, 3), shaped(30_000, 3)
GRAPH = ints(30_000, 38), longs(30_001), longs(30_000 * 38)
CALLS = {
    "transport.balance": (
        [shaped(MILLION, 100)],
        {"mass": np.ones(100), "epsilon": 0.05, "n_iters": 50, "tolerance": 0},
    ),
    "knn.search": ([shaped(16_384, 384), None], {"k": 30, "cosine": True, "may_decline": False}),
    "centers.update": ([shaped(MILLION, 384), longs(MILLION), shaped(1000, 384)], {"rate": 0.5}),
    "attention.forward": ([*NODES, GRAPH[0], None], {}),
    "attention.backward": ([*NODES, NODES[0], NODES[0], shaped(30_000, 38, 3), *GRAPH], {}),
    "population.score": ([shaped(3000, 256), ints(3000, 15), longs(8, 3000)], {}),
    "layout.run": (
        [shaped(MILLION, 16), longs(MILLION + 1), ints(20 * MILLION), shaped(20 * MILLION)],
        {"epochs": 100, "repulsion": 1.0, "seed": 2**63},
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_launch_code_never_waits_for_a_value(call):
    # Meta tensors have shapes alone. Reading one raises, as does mixing it with a host tensor.
    sent = []
    launch = gpu.Launcher(lambda *given: sent.append(given), torch.device("meta"), 1 << 31)
    (package, function), (arrays, options) = call.split("."), CALLS[call]
    work = getattr(import_module(f"clust.kernels.{package}.gpu"), function)
    assert all(result.is_meta for result in work(launch, *arrays, **options))
    assert sent
    for _, blocks, _, arguments in sent:
        assert 0 < blocks < 2**31
        assert all(type(one) is int and -(2**63) <= one < 2**63 for one in arguments)
