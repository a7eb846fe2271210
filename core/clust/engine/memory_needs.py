"""Refuses a job that cannot fit, before its long work starts."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from clust.engine.plan import Plan
from clust.engine.search.loop import most_clusters
from clust.engine.search.sample import sample_size
from clust.errors import InputError
from clust.vectors.space import WIDTH

#: Bytes, beside the vectors: the libraries; each row's graph and results; and what a search keeps
#: for each row that it sees.
_BASE, _PER_ROW, _PER_SEARCHED_ROW = 300 << 20, 700, 3000
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_room(n_rows: int, width: int, value_bytes: int = 4) -> int:
    """The bytes that so many encoded rows take in any job. Raises `InputError` if too many."""
    each, limit = width * (value_bytes + 4) + 4 * min(width, WIDTH) + _PER_ROW, memory_limit()
    if (needed := _BASE + n_rows * each) > limit:
        remedy = (
            f"At most about {max(limit - _BASE, 0) // each:,} fit. Cluster a random part and "
            "label the rest in pieces with clust predict"
        )
        raise _too_large(n_rows, width, needed, remedy)
    return needed


def check_memory(plan: Plan, n_rows: int, width: int, value_bytes: int = 4) -> None:
    """The same, with all that the search of `plan` adds."""
    held, seen = check_room(n_rows, width, value_bytes), sample_size(plan, n_rows)
    n_clusters = most_clusters(plan, seen)
    needs = {step.name: step.component.memory(seen, width, n_clusters) for step in plan.searched}
    needed = held + seen * (_PER_SEARCHED_ROW + 12 * min(width, WIDTH)) + sum(needs.values())
    if needed > memory_limit():
        hungriest = max(needs, key=needs.__getitem__)
        cause = f"{hungriest} takes {_size(needs[hungriest])} of that. " * (needs[hungriest] > held)
        fewer, size = "Ask for fewer clusters", min(seen // 2, 20_000)
        is_of_k = plan.config.k and plan.config.k[0] > size // 2
        remedy = fewer if is_of_k else f"Search a sample, as with --sample {size}"
        raise _too_large(n_rows, width, needed, cause + remedy)


def _too_large(n_rows: int, width: int, needed: int, remedy: str) -> InputError:
    return InputError(
        f"Clustering {n_rows:,} items of {width:,} values needs about {_size(needed)} of memory, "
        f"and this machine allows {_size(memory_limit())}. {remedy}, or use a larger machine."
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
