"""The device code compiles, with or without a GPU. The `backend` fixture checks its results."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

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
def test_nvcc_compiles_without_warnings(tmp_path):
    command = [NVCC, "-x", "cu", "-std=c++17", "-ptx", "-Werror", "all-warnings"]
    subprocess.run([*command, gpu.SOURCES / "kernels.cuh", "-o", tmp_path / "out.ptx"], check=True)
    assert_has_every_kernel((tmp_path / "out.ptx").read_text())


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

    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"--std=c++17"))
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
