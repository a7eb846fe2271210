"""The C++ scorer; see csrc/cpu/population.h."""

import numpy as np

from clust.kernels import _cpu
from clust.kernels.arrays import not_finite, out_of_range
from clust.kernels.population import negative_label
from clust.threads import thread_count


def score(
    x: np.ndarray, neighbors: np.ndarray, labels: np.ndarray, *, per_item: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    try:
        return _cpu.population(x, neighbors, labels, per_item, thread_count())
    except _cpu.NotFinite:
        raise not_finite("x") from None
    except _cpu.OutOfRange:
        raise (
            negative_label() if labels.min() < 0 else out_of_range("neighbors", len(x))
        ) from None


def samples(x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return score(x, np.empty((len(x), 0), np.int32), labels, per_item=True)
