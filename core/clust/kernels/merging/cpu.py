"""The C++ versions; see csrc/cpu/merging.h."""

import numpy as np

from clust.kernels import _cpu
from clust.threads import thread_count


def coarsen(x: np.ndarray, neighbors: np.ndarray, *, count: int) -> tuple[np.ndarray]:
    return (_cpu.coarsen(x, neighbors, count, thread_count()),)


def agglomerate(*arrays: np.ndarray, linkage: tuple[float, ...]) -> tuple[np.ndarray]:
    gaps, links, lengths, sizes, volumes = arrays
    return (_cpu.agglomerate(gaps, links, lengths, sizes, volumes, linkage),)
