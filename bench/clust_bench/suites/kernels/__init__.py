"""Each kernel beside its peers, on the CPU and, where there is one, on the GPU."""

from collections.abc import Iterator

import torch

from clust_bench.measure import Measurement, Settings
from clust_bench.suites.kernels import attention, centers, knn, population, transport
from clust_bench.suites.kernels.bench import Bench


def run(settings: Settings) -> Iterator[Measurement]:
    torch.set_num_threads(settings.threads)
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        bench = Bench(settings, device)
        for kernel in (transport, centers, population, attention, knn):
            yield from kernel.run(bench)
