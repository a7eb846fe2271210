"""Refuses a job that cannot fit, before its long work starts."""

from clust.engine.plan import Plan
from clust.engine.search.loop import most_clusters
from clust.engine.search.sample import sample_size
from clust.runtime.memory import check_room, in_gigabytes, memory_limit, too_large
from clust.vectors.space import WIDTH

#: The bytes that a search keeps for each row that it sees.
_PER_SEARCHED_ROW = 3000


def check_memory(plan: Plan, n_rows: int, width: int, value_bytes: int = 4) -> None:
    """The same, with all that the search of `plan` adds."""
    held, seen = check_room(n_rows, width, value_bytes), sample_size(plan, n_rows)
    n_clusters = most_clusters(plan, seen)
    needs = {step.name: step.component.memory(seen, width, n_clusters) for step in plan.searched}
    needed = held + seen * (_PER_SEARCHED_ROW + 12 * min(width, WIDTH)) + sum(needs.values())
    if needed > memory_limit():
        hungriest = max(needs, key=needs.__getitem__)
        cause = f"{hungriest} takes {in_gigabytes(needs[hungriest])} of that. " * (
            needs[hungriest] > held
        )
        fewer, size = "Ask for fewer clusters", min(seen // 2, 20_000)
        is_of_k = plan.config.k and plan.config.k[0] > size // 2
        remedy = fewer if is_of_k else f"Search a sample, as with --sample {size}"
        raise too_large(n_rows, width, needed, cause + remedy)
