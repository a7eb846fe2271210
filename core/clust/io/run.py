"""A finished run, as the run folder holds it."""

from __future__ import annotations

import dataclasses
import json
import math
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from clust.analysis.verdict import in_words
from clust.api.items import Items
from clust.api.messages import Message, skip_messages
from clust.api.registry import installed
from clust.corrections.batches import Batch
from clust.corrections.clusters import Clusters, Guided
from clust.corrections.log import Log
from clust.engine.model import Labelling, Model
from clust.engine.views import Views
from clust.escaping import counted, printable
from clust.inputs.folders import RECORD

#: Of the run folder. Raise it with any change that an older release could not read.
FORMAT = 2
STRUCTURE, ARRAYS = "model.json", "model.safetensors"
LABELS, CLUSTERS, TRIALS, REPORT = "labels.csv", "clusters.csv", "trials.csv", "report.html"
EDITS = "edits.jsonl"
#: The record comes last, so that whoever waits for it finds the rest.
FILES = (ARRAYS, STRUCTURE, EDITS, LABELS, CLUSTERS, TRIALS, REPORT, RECORD)
_SKIPS_TOLD = 5
_LABEL_TUNED = "label_tuned: the true labels steered this search, so its scores flatter it."


@cache
def installed_versions() -> dict[str, str]:
    names = ("clust-framework", "numpy", "scipy", "numba", "torch")
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}


@dataclass(frozen=True, eq=False)
class Run:
    model: Model
    input_kind: str
    input_path: Path | None
    #: What `Items.remember` gave.
    remembered: Any
    #: Of the items that were clustered.
    names: Sequence[str]
    #: What tells whether the input has changed; see `clust.io.source`.
    fingerprints: np.ndarray | None
    #: For each item, the position of the one that it repeats, or -1.
    duplicate_of: np.ndarray
    #: For each item, its position in `class_names`, or -1.
    truth: np.ndarray | None
    class_names: Sequence[str]
    scores: dict[str, float]
    trials: list[dict[str, Any]]
    device: str
    timings: dict[str, float]
    backends: dict[str, str]
    skipped: list[tuple[str, str]]
    #: What the stages said; `told` is the whole list.
    messages: list[Message]
    versions: dict[str, str] = field(default_factory=installed_versions)
    #: The clusters that came from ``--examples``, each `update`, and the corrections.
    guided: Sequence[Guided] = ()
    batches: Sequence[Batch] = ()
    log: Log = field(default_factory=Log)
    #: The names of the model's clusters and of those of its other levels, by their number.
    level_names: dict[int, list[str]] = field(default_factory=dict)
    #: The user's own words that they were chosen from, if any.
    name_words: list[str] | None = None
    #: The columns that describe the clusters, and which members they were made from.
    profile: dict[str, Any] | None = None
    #: Like `duplicate_of`, for edited copies; None for a kind that cannot tell them.
    near_copy_of: np.ndarray | None = None
    #: The clustered items themselves; not saved.
    items: Items | None = None
    #: Their positions in the input, which may also hold unreadable ones; not saved.
    kept: np.ndarray | None = None

    @property
    def kind(self) -> type[Items]:
        return installed().input_kind(self.input_kind) if self.items is None else type(self.items)

    @property
    def awaits_names(self) -> bool:
        """Whether its clusters get names only on request."""
        return self.kind.takes_words and not self.level_names

    def told(self) -> list[Message]:
        """All that the command line, Python and the report tell the user."""
        model, found = self.model, []
        if model.plan.fitness.component.needs_labels:
            found.append(Message("warning", _LABEL_TUNED))
        if self.guided:
            count = counted(sum(len(group.teachers) for group in self.guided), "example")
            others = max(model.n_clusters - len(self.guided), 0)
            text = (
                f"Guided: {count} gave {counted(len(self.guided), 'cluster')}, and "
                f"{others:,} more came without any."
            )
            found.append(Message("note", text))
        if model.n_clusters == 1 < len(self.names) and not model.plan.config.k:
            found.append(
                Message("note", "The items show no groups. To divide them anyway, give -k.")
            )
        elif model.verdict in ("weak", "none") and model.n_clusters > 1:
            found.append(Message("note", in_words(model.verdict, model.stability)))
        if repeats := np.count_nonzero(self.duplicate_of >= 0):
            found.append(Message("note", f"Repeats: {repeats:,}, marked under duplicate_of."))
        if self.near_copy_of is not None and (near := np.count_nonzero(self.near_copy_of >= 0)):
            found.append(Message("note", f"Edited copies: {near:,}, marked under near_copy_of."))
        return [*skip_messages(self.skipped, _SKIPS_TOLD), *self.messages, *found]

    @cached_property
    def clusters(self) -> Clusters:
        """As the user has them. The `model` stays as it was fitted."""
        fitted = self.model.labelling().cluster
        names = self.level_names.get(self.model.n_clusters, ())
        start = Clusters.at_first(fitted, names, self.guided, self.batches)
        return start.after(effect for step in self.log.done for effect in step.effects)

    @cached_property
    def labelling(self) -> Labelling:
        """With the corrections."""
        fitted, clusters = self.model.labelling(), self.clusters
        confidence = np.where(clusters.placed, np.float32(1), fitted.confidence)
        return dataclasses.replace(fitted, cluster=clusters.of_item, confidence=confidence)

    def record_text(self) -> str:
        return json.dumps(self.record(), indent=2, ensure_ascii=False) + "\n"

    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        model, views = self.model, self.model.plan.encoder.component
        return {
            "format": FORMAT,
            "input": self.input_path and printable(str(self.input_path)),
            "config": _printable_data(model.plan.config.as_data()),
            "n_items": len(self.names),
            "n_clusters": len(self.clusters.ids),
            "cluster_ids": self.clusters.ids.tolist(),
            "cluster_sizes": self.clusters.sizes.tolist(),
            "cluster_names": [printable(self.clusters.names.get(c, "")) for c in self.clusters.ids],
            "verdict": model.verdict,
            "stability": _number(round(model.stability, 3)),
            "guided": bool(self.guided),
            "edits": [printable(step.summary) for step in self.log.done],
            "proposed": self.clusters.proposed,
            "n_unsure": int(self.clusters.unsure.sum()),
            "n_duplicates": int(np.count_nonzero(self.duplicate_of >= 0)),
            "scores": {name: _number(score) for name, score in self.scores.items()},
            "label_tuned": model.plan.fitness.component.needs_labels,
            "views": views.weights if isinstance(views, Views) else None,
            "distance": model.encoded.distance,
            "settings": model.settings,
            "levels": [
                {"n_clusters": level.n_clusters, "score": _number(level.score)}
                for level in model.levels
            ],
            "device": self.device,
            "timings": {stage: round(seconds, 4) for stage, seconds in self.timings.items()},
            "backends": self.backends,
            "skipped": [{"item": printable(i), "reason": printable(r)} for i, r in self.skipped],
            "notes": [printable(text) for level, text in self.messages if level == "note"],
            "warnings": [printable(text) for level, text in self.messages if level == "warning"],
            "versions": self.versions,
        }


def _printable_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _printable_data(entry) for key, entry in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_printable_data, value))
    return printable(value) if isinstance(value, str) else value


def _number(score: float) -> float | None:
    """JSON has no NaN."""
    return score if math.isfinite(score) else None
