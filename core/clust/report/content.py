"""All that the page shows, as plain data. An item is named by its place in `items`."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from clust.analysis.verdict import in_words
from clust.api.items import Items
from clust.api.registry import installed
from clust.engine.model import Model
from clust.errors import InputError
from clust.escaping import printable
from clust.inputs.dataset import RowNumbers
from clust.io.profiles import profiled
from clust.io.run import Run
from clust.io.source import find_input
from clust.linalg import spaced_rows
from clust.report.grouping import grouping_content, hundredths, places
from clust.report.highlights import Highlights, largest_copies
from clust.report.positions import map_positions
from clust.report.privacy import without_folders
from clust.report.thumbnails import thumbnails

#: A larger run shows an even sample, and every featured item.
_MOST_ITEMS, _MOST_NAME_BYTES = 100_000, 6_000_000
_MOST_SKIPPED, _MOST_TRIALS = 1000, 5000
#: Each item's nearest others: as many as fit, within these bounds.
_NEAREST_IN_ALL, _NEAREST_EACH = 240_000, (4, 12)
#: Of run.json and its config. The other entries can hold paths.
_RECORD = (
    *("n_items", "n_clusters", "scores", "distance", "levels", "guided"),
    *("device", "timings", "backends", "versions"),
)
_CONFIG = ("encoder", "refiner", "assigner", "optimizer", "fitness", "seed")


def page_content(run: Run) -> dict[str, Any]:
    """For a page that stands alone, and so holds pictures and neighbours too."""
    highlights, items = Highlights.of(run), _items(run)
    copies = [group for copy_of in _copies(run).values() for group in largest_copies(copy_of)]
    featured = highlights.by_importance(copies)
    # Even a cluster that is too small for the sample can be opened.
    firsts = np.unique(run.labelling.cluster, return_index=True)[1]
    sample = spaced_rows(np.arange(len(run.names)), _room(run))
    shown = np.unique(np.concatenate([sample, featured, firsts]))
    content = shared_content(run, items, highlights, shown)
    content["items"]["nearest"] = _nearest(run, shown)
    if items is not None and items.can_be_shown:
        found = thumbnails(run, items, featured, shown)
        content["thumbnails"] = dict(zip(places(shown, list(found)), found.values(), strict=True))
    return content


def shared_content(
    run: Run, items: Items | None, highlights: Highlights, shown: np.ndarray
) -> dict[str, Any]:
    """What the page holds with a server as without one."""
    frame = None if items is None else items.cells()
    grouping = grouping_content(profiled(replace(run, items=items)), highlights, frame, shown)
    place, merges = _hierarchy(run.model, shown)
    content = {
        "run": _record(run),
        "verdict": _verdict(run.model),
        "merges": merges,
        "meanings": {name: _meaning(name) for name in run.scores},
        "source": run.input_path and printable(run.input_path.name),
        "noun": run.kind.noun,
        "messages": [(severity, without_folders(text, run)) for severity, text in run.told()],
        "lacksInput": items is None and run.kind.can_be_shown,
        "items": _item_columns(run, shown) | {"place": place},
        "grouping": grouping,
        "outliers": places(shown, highlights.outliers),
        **{key: _copy_groups(copy_of, shown) for key, copy_of in _copies(run).items()},
        "skipped": [
            {"item": printable(item), "reason": without_folders(reason, run)}
            for item, reason in run.skipped[:_MOST_SKIPPED]
        ],
        "skippedCount": len(run.skipped),
        "trials": _trials(run),
    }
    if frame is not None and frame.shape[1]:
        from clust.report.cells import cells_content

        traits = (trait for card in grouping["cards"] for trait in card.get("traits", ()))
        content["cells"] = cells_content(frame, shown, [trait["column"] for trait in traits])
    return content


def _record(run: Run) -> dict[str, Any]:
    record = run.record()
    for level in record["levels"]:
        level["names"] = list(map(printable, run.level_names.get(level["n_clusters"], ())))
    return {key: record[key] for key in _RECORD} | {
        "config": {key: record["config"][key] for key in _CONFIG},
        "settings": {
            name: without_folders(value, run) if isinstance(value, str) else value
            for name, value in record["settings"].items()
        },
    }


def _verdict(model: Model) -> str:
    if model.n_clusters == 1:
        return "The items show no groups." if model.verdict == "none" else ""
    return in_words(model.verdict, model.stability)


def _hierarchy(model: Model, shown: np.ndarray) -> tuple[list[int], list[list[int]]]:
    """Each item's place along the tree; for each merge, where it starts, joins and stops."""
    tree = model.tree()
    branches, joined = tree.branches, slice(len(tree.merges) + 1, None)
    spans = np.column_stack([branches.start[joined], branches.seam, branches.stop[joined]])
    return branches.start[tree.leaf_of_row[model.rows.of_item[shown]]].tolist(), spans.tolist()


def _meaning(metric: str) -> str:
    entry = installed().find("metric", metric)
    return entry.descriptor.summary if entry else ""


def _copies(run: Run) -> dict[str, np.ndarray]:
    found = {"duplicates": run.duplicate_of, "nearCopies": run.near_copy_of}
    return {key: copy_of for key, copy_of in found.items() if copy_of is not None}


def _copy_groups(copy_of: np.ndarray, shown: np.ndarray) -> dict[str, Any]:
    originals = copy_of[copy_of >= 0]
    return {
        "groups": [
            {"items": places(shown, group.items), "size": group.size}
            for group in largest_copies(copy_of)
        ],
        "count": len(originals),
        "groupCount": len(np.unique(originals)),
    }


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
    key = "map", hash(rows.tobytes())
    x, y = model.reference.shared(key, lambda: map_positions(model, rows)).T.tolist()
    is_numbered = isinstance(run.names, RowNumbers)
    columns = {
        "name": shown.tolist() if is_numbered else [printable(run.names[at]) for at in shown],
        "x": x,
        "y": y,
        "outlier": hundredths(model.outlier[rows]),
        "levels": [level.labels[rows].tolist() for level in model.levels],
    }
    if run.truth is not None:
        classes = ["no label", *(printable(name)[:60] for name in run.class_names)]
        columns |= {"truth": (run.truth[shown] + 1).tolist(), "classes": classes}
    return columns


def _nearest(run: Run, shown: np.ndarray) -> list[int]:
    """The same number of places for each item, one after the other."""
    space, rows = run.model.reference, run.model.rows.of_item[shown]
    distinct, place_of_row, row_at = np.unique(rows, return_index=True, return_inverse=True)
    depth = int(np.clip(_NEAREST_IN_ALL // len(shown), *_NEAREST_EACH))
    # Of a sample, the run's own graph would name mostly items that the page lacks.
    among = space if len(distinct) == len(space) else space.part(distinct)
    return place_of_row[among.neighbors(depth)[0]][row_at].ravel().tolist()


def _trials(run: Run) -> dict[str, Any]:
    scored = [
        {"k": row["found_clusters"], "score": row["score"], "quick": row["form"] == "quick"}
        for row in run.trials[:_MOST_TRIALS]
        if math.isfinite(row["score"])
    ]
    higher_is_better = run.model.plan.fitness.component.higher_is_better
    return {"scored": scored, "count": len(run.trials), "higherIsBetter": higher_is_better}
