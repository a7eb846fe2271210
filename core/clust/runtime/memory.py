"""How much memory there is, and how many rows fit in it."""

import os
import sys
from contextlib import suppress

from clust.errors import InputError
from clust.threads import control_groups
from clust.vectors.space import WIDTH

#: Bytes, beside the vectors: the libraries, and each row's graph and results.
_BASE, _PER_ROW = 300 << 20, 700


def check_room(n_rows: int, width: int, value_bytes: int = 4) -> int:
    """The bytes that so many encoded rows take in any job. Raises `InputError` if too many."""
    each, limit = width * (value_bytes + 4) + 4 * min(width, WIDTH) + _PER_ROW, memory_limit()
    if (needed := _BASE + n_rows * each) > limit:
        remedy = (
            f"At most about {max(limit - _BASE, 0) // each:,} fit. Cluster a random part and "
            "label the rest in pieces with clust predict"
        )
        raise too_large(n_rows, width, needed, remedy)
    return needed


def too_large(n_rows: int, width: int, needed: int, remedy: str) -> InputError:
    return InputError(
        f"Clustering {n_rows:,} items of {width:,} values needs about {in_gigabytes(needed)} of "
        f"memory, and this machine allows {in_gigabytes(memory_limit())}. {remedy}, or use a "
        "larger machine."
    )


def memory_limit() -> int:
    """The bytes that this process may use: the machine's, or less in a container or a batch job."""
    if sys.platform == "win32":
        return sys.maxsize
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in control_groups():
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((group / name).read_text()))
    return min(limits)


def in_gigabytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"
