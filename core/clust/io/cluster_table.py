"""clusters.csv: a row for each cluster."""

import math
from typing import Any

from clust.io.profiles import profile_columns
from clust.io.run import Run


def cluster_table(run: Run) -> dict[str, list[Any]]:
    """By column. A cluster that was corrected has neither parent nor stability."""
    model, clusters = run.model, run.clusters
    ids, intact = clusters.ids.tolist(), set(clusters.intact)
    parents, stabilities = model.parents.tolist(), model.cluster_stability.tolist()
    return {
        "cluster": ids,
        "name": [clusters.names.get(cluster, "") for cluster in ids],
        "parent": [parents[c] if c in intact and parents[c] >= 0 else None for c in ids],
        "size": clusters.sizes.tolist(),
        "stability": [round(stabilities[c], 3) if c in intact else math.nan for c in ids],
        "share": (clusters.sizes / len(run.names)).round(4).tolist(),
        **profile_columns(run),
    }
