"""The one Numba decorator. Importing this module loads Numba."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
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
    with suppress(RuntimeError):
        return compiler(cache=True)(function)
    # A read-only install without a home folder, as in many containers.
    config: Any = numba.config
    before = config.CACHE_DIR
    try:
        config.CACHE_DIR = str(_private_folder())
        return compiler(cache=True)(function)
    except (OSError, RuntimeError):
        return compiler()(function)
    finally:
        config.CACHE_DIR = before


def _private_folder() -> Path:
    """One that no other user can write to, as Numba runs what it finds there."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    parent = os.environ.get("CLUST_CACHE_DIR") or tempfile.gettempdir()
    folder = Path(parent).expanduser() / f"clust-numba-{user}"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if os.name == "posix" and (status.st_uid != user or status.st_mode & 0o022):
        raise PermissionError(folder)
    return folder
