"""The C++ search; see csrc/cpu/knn.h."""

import numpy as np

from clust.kernels import _cpu
from clust.kernels.arrays import not_finite
from clust.kernels.knn import approximate
from clust.threads import thread_count

#: From this many rows, `exact=None` allows the approximate search.
APPROXIMATE_FROM = 50_000


def search(
    x: np.ndarray, queries: np.ndarray | None, *, k: int, cosine: bool, exact: bool | None
) -> tuple[np.ndarray, np.ndarray]:
    threads = thread_count()

    def nearest(rows: np.ndarray, asked: np.ndarray, count: int) -> np.ndarray:
        return _cpu.knn(rows, asked, None, count, cosine, threads)[0]

    if exact is None:
        exact = len(x) < APPROXIMATE_FROM
    try:
        probes = (
            None
            if exact or queries is not None
            else approximate.choose_probes(x, k, cosine, nearest)
        )
        return _cpu.knn(x, queries, probes, k, cosine, threads)
    except _cpu.NotFinite:
        raise not_finite("x or queries") from None
