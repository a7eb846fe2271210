"""The part of the page's data that an edit can change."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from clust.escaping import printable
from clust.io.cluster_table import cluster_table
from clust.io.run import Run
from clust.partitions import compact, members_of
from clust.report.highlights import Highlights
from clust.report.privacy import without_folders

if TYPE_CHECKING:
    import pandas as pd

_FROM_TABLE = {"stability", "rule", "precision", "recall"}


def grouping_content(
    run: Run, highlights: Highlights, frame: pd.DataFrame | None, shown: np.ndarray
) -> dict[str, Any]:
    """`shown` holds the positions in the run of the page's items, in ascending order."""
    clusters, labelling = run.clusters, run.labelling
    labels = compact(clusters.of_item)
    proposed = set(clusters.proposed)
    cards: list[dict[str, Any]] = [
        {
            "id": cluster,
            "name": printable(clusters.names.get(cluster, "")),
            "size": len(own),
            "confidence": round(float(labelling.confidence[own].mean()), 2),
            "isProposed": cluster in proposed,
            "typical": [],
            "borderline": [],
            "makeUp": None if run.truth is None else _make_up(run.truth[own]),
        }
        for cluster, own in zip(clusters.ids.tolist(), members_of(labels), strict=True)
    ]
    for card, *lists in zip(cards, highlights.typical, highlights.borderline, strict=False):
        card["typical"], card["borderline"] = (places(shown, own) for own in lists)
    # Rules take too long to be found again for each edit.
    table = cluster_table(run, renews_profile=False)
    for key in table.keys() & _FROM_TABLE:
        for card, value in zip(cards, table[key], strict=True):
            card[key] = (
                printable(value) if isinstance(value, str) else value if value == value else None
            )
    if frame is not None:
        from clust.analysis.segments.traits import traits

        for card, own in zip(cards, traits(frame, members_of(labels)), strict=True):
            card["traits"] = own
    undone = run.log.undone
    return {
        "cluster": clusters.of_item[shown].tolist(),
        "confidence": hundredths(labelling.confidence[shown]),
        "placed": np.flatnonzero(clusters.placed[shown]).tolist(),
        "unsure": np.flatnonzero(clusters.unsure[shown]).tolist(),
        "cards": cards,
        "done": [without_folders(step.summary, run) for step in run.log.done],
        "undone": without_folders(undone[-1].summary, run) if undone else None,
    }


def places(shown: np.ndarray, positions: list[int]) -> list[int]:
    return np.searchsorted(shown, positions).tolist()


def hundredths(values: np.ndarray) -> list[int]:
    return np.rint(np.nan_to_num(values).clip(0, 1e9) * 100).astype(np.int64).tolist()


def _make_up(truth: np.ndarray) -> list[list[int]]:
    """[class, count] for every class among these, the commonest first. Class 0 is "no label"."""
    classes, counts = np.unique(truth + 1, return_counts=True)
    return np.column_stack([classes, counts])[np.argsort(-counts, kind="stable")].tolist()
