"""`backend` runs a test on every back end and CPU level; those that are missing show as skips."""

import ctypes
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
import torch

from clust.kernels import dispatch, gpu, placement
from clust.kernels.knn import KERNEL

LEVELS = ["baseline", "avx2", "avx512", "dotprod"]
# "emulated" is the CUDA source and its launch code, run on the CPU by emulator.cpp.
TUNED = [*LEVELS, "emulated", "cuda", "cupy"]
slow_if_emulated = pytest.mark.parametrize(
    "tuned",
    [pytest.param(name, marks=[pytest.mark.slow] * (name == "emulated")) for name in TUNED],
    indirect=True,
)


class PoisoningLauncher(gpu.Launcher):
    def empty(self, *shape, dtype=torch.float32):
        """Filled with what shows if it is read before it is written."""
        return torch.full(shape, torch.nan if dtype.is_floating_point else -12345, dtype=dtype)


@pytest.fixture(scope="session")
def emulated_launcher(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the GPU emulator needs Linux and g++")
    library = tmp_path_factory.mktemp("emulator") / "emulator.so"
    source = Path(__file__).with_name("emulator.cpp")
    flags = ["-O1", "-std=c++17", "-shared", "-fPIC", "-fcf-protection=none", f"-I{gpu.SOURCES}"]
    subprocess.run(["g++", *flags, source, "-o", library], check=True)
    emulator = ctypes.CDLL(str(library))
    launch = emulator.launch
    launch.restype = ctypes.c_char_p

    def send(name, blocks, threads, arguments):
        values = (ctypes.c_int64 * len(arguments))(*arguments)
        assert (fault := launch(name.encode(), blocks, threads, values, len(values))) is None, fault

    # So little scratch that small inputs take several chunks.
    launcher = PoisoningLauncher(send, torch.device("cpu"), scratch_bytes=1 << 18)
    launcher.warp_sums = ctypes.c_longlong.in_dll(emulator, "warp_sums")
    return launcher


@contextmanager
def using(request, name):
    if name == "emulated":
        launcher, lacking = request.getfixturevalue("emulated_launcher"), dispatch._lacking
        with (
            # Tests break the emulator on purpose, which must not count against it afterwards.
            mock.patch.dict(dispatch._faults, dict.fromkeys([*dispatch._kernels, "cuda", "cupy"])),
            mock.patch.object(gpu, "_launcher", return_value=launcher),
            mock.patch.object(dispatch, "_lacking", lambda n: None if n == "cuda" else lacking(n)),
        ):
            yield "cuda"
        return
    if obstacle := KERNEL.obstacle("cpu" if name in LEVELS else name):
        pytest.skip(obstacle)
    if name not in LEVELS:
        yield name
        return
    from clust.kernels import _cpu

    if name not in _cpu.levels():
        pytest.skip(f"this processor lacks {name}")
    before = _cpu.level()
    _cpu.set_level(name)
    yield "cpu"
    _cpu.set_level(before)


@pytest.fixture(params=["reference", *TUNED])
def backend(request):
    with using(request, request.param) as name:
        yield name


@pytest.fixture(params=TUNED)
def tuned(request):
    with using(request, request.param) as name:
        yield name


@pytest.fixture
def emulated(request):
    with using(request, "emulated"):
        yield


@pytest.fixture
def free_copies(emulated, monkeypatch):
    """Under `prefer_device`, the smallest call repays its trip to the emulated GPU."""
    monkeypatch.setattr(placement, "_CALL_SECONDS", 0)
    monkeypatch.setattr(placement, "_BYTES_PER_SECOND", float("inf"))


@pytest.fixture(params=["emulated", "cuda", "cupy"])
def on_gpu(request):
    with using(request, request.param) as name:
        yield name


@pytest.fixture(params=LEVELS)
def cpu_level(request):
    with using(request, request.param):
        yield
