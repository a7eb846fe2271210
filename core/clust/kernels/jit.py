"""The one Numba decorator. Importing this module loads Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` that releases the GIL and caches wherever a cache can be written.

    Use it as ``@jit`` or ``@jit(fastmath=True)``, and spread the work with
    `clust.threads.map_blocks`. Division by zero follows NumPy. Keep a function in one file with
    those that it calls, as the cache misses edits elsewhere.
    """
    if function is None:
        return partial(jit, **options)
    compiler = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # A read-only install with no writable cache folder.
        return compiler()(function)
