"""clusters.csv: a row for each cluster."""

import math
from typing import Any

from clust.io.profiles import profile_columns, profiled
from clust.io.run import Run


def cluster_table(run: Run, renews_profile: bool = True) -> dict[str, list[Any]]:
    """By column. A cluster that was corrected has neither parent nor stability."""
    model, clusters = run.model, run.clusters
    ids, intact = clusters.ids.tolist(), set(clusters.intact)
    parents, stabilities = model.parents.tolist(), model.cluster_stability.tolist()
    counts = (level.n_clusters for level in model.levels)
    coarser = max((count for count in counts if count < model.n_clusters), default=0)
    parent_names = dict(enumerate(run.level_names.get(coarser, ())))
    return {
        "cluster": ids,
        "name": [clusters.names.get(cluster, "") for cluster in ids],
        "parent": [parents[c] if c in intact and parents[c] >= 0 else None for c in ids],
        "size": clusters.sizes.tolist(),
        "stability": [round(stabilities[c], 3) if c in intact else math.nan for c in ids],
        "share": (clusters.sizes / len(run.names)).round(4).tolist(),
        "parent_name": [parent_names.get(parents[c], "") if c in intact else "" for c in ids],
        **profile_columns(profiled(run) if renews_profile else run),
    }
