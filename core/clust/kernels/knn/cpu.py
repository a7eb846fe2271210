"""The C++ search; see csrc/cpu/knn.h."""

from functools import partial

import numpy as np

from clust.kernels import _cpu
from clust.kernels.arrays import not_finite
from clust.kernels.knn import approximate
from clust.threads import thread_count


def _exact(
    x: np.ndarray, queries: np.ndarray | None, k: int, cosine: bool
) -> tuple[np.ndarray, np.ndarray]:
    try:
        return _cpu.knn(x, queries, k, cosine, thread_count())
    except _cpu.NotFinite:
        raise not_finite("x or queries") from None


def search(
    x: np.ndarray,
    queries: np.ndarray | None,
    *,
    k: int,
    cosine: bool,
    exact: bool,
    effort: int | None,
    **_: object,
) -> tuple[np.ndarray, np.ndarray]:
    if exact:
        return _exact(x, queries, k, cosine)
    return approximate.search(partial(_exact, cosine=cosine), x, queries, k, cosine, effort)
