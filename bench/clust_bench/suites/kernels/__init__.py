"""Each kernel beside its peers, on the CPU and, where there is one, on the GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from clust.kernels import describe_backends
from clust_bench.measure import Measurement, Settings
from clust_bench.suites.kernels import attention, centers, knn, population, transport
from clust_bench.suites.kernels.bench import Bench, GpuBench

KERNELS = transport, centers, population, attention, knn


@contextmanager
def _level_of_torch() -> Iterator[None]:
    """Where ATEN_CPU_CAPABILITY holds torch to AVX2, hold our C++ to it too."""
    if (
        torch.backends.cpu.get_cpu_capability() != "AVX2"
        or describe_backends().cpu_level != "avx512"
    ):
        yield
        return
    from clust.kernels import _cpu

    _cpu.set_level("avx2")
    try:
        yield
    finally:
        _cpu.set_level("avx512")


def run(settings: Settings) -> Iterator[Measurement]:
    torch.set_num_threads(settings.threads)
    with _level_of_torch():
        for kind in [Bench, GpuBench] if torch.cuda.is_available() else [Bench]:
            bench = kind(settings)
            for kernel in KERNELS:
                yield from kernel.run(bench)
