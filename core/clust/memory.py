"""Refuses a job that cannot fit, before its long work starts."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from clust.errors import InputError
from clust.plan import Plan
from clust.sampling import sample_size
from clust.search import most_clusters
from clust.space import WIDTH

#: Bytes, beside the vectors: the libraries; each row's graph and results; and what a search keeps
#: for each row that it sees.
_BASE, _PER_ROW, _PER_SEARCHED_ROW = 300 << 20, 700, 3000
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_memory(plan: Plan, n_rows: int, width: int, value_bytes: int = 4) -> None:
    """Raise `InputError` if clustering so many encoded rows needs more than this machine has."""
    limit = memory_limit()
    space = 4 * min(width, WIDTH)
    held = _BASE + n_rows * (width * (value_bytes + 4) + space + _PER_ROW)
    seen = sample_size(plan, n_rows)
    n_clusters = most_clusters(plan, seen)
    needs = {step.name: step.component.memory(seen, width, n_clusters) for step in plan.searched}
    needed = held + seen * (_PER_SEARCHED_ROW + 3 * space) + sum(needs.values())
    if needed <= limit:
        return
    hungriest = max(needs, key=needs.__getitem__)
    if held > limit:
        room = max(limit - _BASE, 0) * n_rows // (held - _BASE)
        remedy = f"Cluster up to about {room:,} of them and label the rest with clust predict"
    else:
        cause = f"{hungriest} takes {_size(needs[hungriest])} of that. " * (needs[hungriest] > held)
        remedy = f"{cause}Search a sample, as with --sample {min(seen // 2, 20_000)}"
    raise InputError(
        f"Clustering {n_rows:,} items of {width:,} values needs about {_size(needed)} of memory, "
        f"and this machine allows {_size(limit)}. {remedy}, or use a larger machine."
    )


def memory_limit() -> int:
    """The bytes that this process may use: the machine's, or less in a container or a batch job."""
    if sys.platform == "win32":
        return sys.maxsize
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            root = _GROUPS / controllers
            for group in (Path(own), *Path(own).parents):
                for name in ("memory.max", "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        limits.append(int((root / group.relative_to("/") / name).read_text()))
    return min(limits)


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"
