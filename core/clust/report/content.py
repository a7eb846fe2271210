"""All that the page shows, as plain data. An item is named by its place in `items`."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from clust.api.items import Items
from clust.errors import InputError
from clust.escaping import printable
from clust.inputs.dataset import RowNumbers
from clust.io.run import Run
from clust.io.source import find_input
from clust.linalg import spaced_rows
from clust.report.highlights import Highlights, members
from clust.report.positions import map_positions
from clust.report.thumbnails import thumbnails

#: A larger run shows an even sample, and every featured item.
_MOST_ITEMS, _MOST_NAME_BYTES = 100_000, 6_000_000
_MOST_SKIPPED, _MOST_TRIALS, _MATRIX_SIDE = 1000, 5000, 50


def page_content(run: Run) -> dict[str, Any]:
    record, highlights, items = run.record(), Highlights.of(run), _items(run)
    featured = highlights.by_importance()
    shown = np.union1d(spaced_rows(np.arange(len(run.names)), _room(run)), featured)

    def places(rows: list[int]) -> list[int]:
        return np.searchsorted(shown, rows).tolist()

    def by_place(by_item: dict[int, Any]) -> dict[int, Any]:
        return dict(zip(places(list(by_item)), by_item.values(), strict=True))

    clusters = run.labelling.cluster
    by_cluster = [rows for rows in members(clusters, np.arange(len(clusters))) if len(rows)]
    copies = np.bincount(run.duplicate_of + 1, minlength=len(clusters) + 1)[1:]
    content: dict[str, Any] = {
        # A page gets passed on, so it names no folder above the input.
        "run": {
            key: value
            for key, value in record.items()
            if key not in ("input", "skipped", "notes", "warnings")
        }
        | {"config": {k: v for k, v in record["config"].items() if k != "options"}},
        "source": run.input_path and printable(run.input_path.name),
        "noun": run.kind.noun,
        "messages": [(severity, printable(text)) for severity, text in run.told()],
        "lacksInput": items is None and run.kind.can_be_shown,
        "items": _item_columns(run, shown),
        "cards": [
            {"typical": places(typical), "borderline": places(borderline), **_card(run, rows)}
            for typical, borderline, rows in zip(
                highlights.typical, highlights.borderline, by_cluster, strict=False
            )
        ],
        "outliers": places(highlights.outliers),
        "duplicates": [
            {"items": places(group), "size": int(copies[group[0]]) + 1}
            for group in highlights.duplicates
        ],
        "duplicateGroups": int(np.count_nonzero(copies)),
        "skipped": record["skipped"][:_MOST_SKIPPED],
        "skippedCount": len(run.skipped),
        "trials": _trials(run),
        "matrix": _confusion(run),
    }
    if items is None or not items.can_be_shown:
        return content
    content["thumbnails"] = by_place(thumbnails(run, items, featured, shown))
    if (frame := items.cells()) is not None:
        from clust.report.traits import table_content

        content |= table_content(frame, clusters, featured, shown)
        content["cells"] = by_place(content["cells"])
    return content


def _card(run: Run, rows: np.ndarray) -> dict[str, Any]:
    card: dict[str, Any] = {"confidence": round(float(run.labelling.confidence[rows].mean()), 2)}
    if run.truth is not None and (counts := np.bincount(run.truth[rows] + 1)[1:]).any():
        share = float(counts.max() / counts.sum())
        card["commonest"] = {"name": _class_name(run, counts.argmax()), "share": round(share, 3)}
    return card


def _class_name(run: Run, at: Any) -> str:
    return printable(run.class_names[at])[:60] if at >= 0 else "no label"


def _items(run: Run) -> Items | None:
    if run.items is None and run.kind.can_be_shown:
        with suppress(InputError, OSError):
            return find_input(run).items
    return run.items


def _room(run: Run) -> int:
    if isinstance(run.names, RowNumbers):
        return _MOST_ITEMS
    size = len(printable("".join(run.names)).encode()) / len(run.names)
    return min(_MOST_ITEMS, int(_MOST_NAME_BYTES / size))


def _item_columns(run: Run, shown: np.ndarray) -> dict[str, Any]:
    model, rows = run.model, run.model.rows.of_item[shown]
    x, y = map_positions(model, rows).T.tolist()
    is_numbered = isinstance(run.names, RowNumbers)
    columns = {
        "name": shown.tolist() if is_numbered else [printable(run.names[at]) for at in shown],
        "x": x,
        "y": y,
        "cluster": model.labels[rows].tolist(),
        "confidence": _hundredths(model.confidence[rows]),
        "outlier": _hundredths(model.outlier[rows]),
        "levels": [level.labels[rows].tolist() for level in model.levels],
    }
    if run.truth is not None:
        classes, codes = np.unique(run.truth[shown], return_inverse=True)
        columns |= {"truth": codes.tolist(), "classes": [_class_name(run, at) for at in classes]}
    return columns


def _hundredths(values: np.ndarray) -> list[int]:
    return np.rint(np.nan_to_num(values).clip(0, 1e9) * 100).astype(np.int64).tolist()


def _trials(run: Run) -> dict[str, Any]:
    scored = [
        {"k": row["found_clusters"], "score": row["score"], "quick": row["form"] == "quick"}
        for row in run.trials[:_MOST_TRIALS]
        if math.isfinite(row["score"])
    ]
    higher_is_better = run.model.plan.fitness.component.higher_is_better
    return {"scored": scored, "count": len(run.trials), "higherIsBetter": higher_is_better}


def _confusion(run: Run) -> dict[str, Any] | None:
    """The largest clusters against their commonest classes, ordered to give a diagonal."""
    if run.truth is None:
        return None
    clusters = run.labelling.cluster
    inside = (run.truth >= 0) & (clusters < _MATRIX_SIDE)
    if not inside.any():
        return None
    classes, codes = np.unique(run.truth[inside], return_inverse=True)
    counts = np.zeros((min(run.model.n_clusters, _MATRIX_SIDE), len(classes)), np.int64)
    np.add.at(counts, (clusters[inside], codes), 1)
    kept = np.argsort(-counts.sum(axis=0), kind="stable")[:_MATRIX_SIDE]
    kept = kept[np.argsort(counts[:, kept].argmax(axis=0), kind="stable")]
    return {
        "classes": [_class_name(run, at) for at in classes[kept]],
        "counts": counts[:, kept].tolist(),
        "totals": counts.sum(axis=1).tolist(),
        "isWhole": bool(counts[:, kept].sum() == np.count_nonzero(run.truth >= 0)),
    }
