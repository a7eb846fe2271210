"""A finished run, as the run folder holds it."""

from __future__ import annotations

import json
import math
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.items import ItemKind, Items
from clust.engine.model import Labelling, Model
from clust.escaping import printable

#: Of the run folder. Raise it with any change that an older release could not read.
FORMAT = 1
STRUCTURE, ARRAYS, RECORD = "model.json", "model.safetensors", "run.json"
LABELS, TRIALS, REPORT = "labels.csv", "trials.csv", "report.html"
#: The only visible entry of ``OUT.partial``.
WORKSPACE = "checkpoints"
#: The record comes last, so that whoever waits for it finds the rest.
FILES = (ARRAYS, STRUCTURE, LABELS, TRIALS, REPORT, RECORD)


def is_record(path: Path) -> bool:
    """Whether this is the record of a run or an export, and not another program's file."""
    try:
        return path.is_file() and "clust-framework" in json.loads(path.read_bytes())["versions"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def installed_versions() -> dict[str, str]:
    names = ("clust-framework", "numpy", "scipy", "numba", "torch")
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}


@dataclass(eq=False)
class Run:
    model: Model
    input_kind: ItemKind
    input_path: Path | None
    #: Of a table, as the encoder got them.
    columns: list[str] | None
    #: Of the items that were clustered.
    names: Sequence[str]
    #: What tells whether the input has changed; see `clust.io.source`.
    fingerprints: np.ndarray | None
    #: For each item, the position of the first that it repeats, or -1.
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
    notes: list[str]
    warnings: list[str]
    versions: dict[str, str] = field(default_factory=installed_versions)
    #: Of an array of images; see `clust.inputs.images.items.ImageArray`.
    pixel_scale: Sequence[Any] | None = None
    #: The clustered items themselves; not saved.
    items: Items | None = None
    #: The name of every component that took part; not saved.
    used: set[str] = field(default_factory=set)

    @cached_property
    def labelling(self) -> Labelling:
        return self.model.labelling()

    def record_text(self) -> str:
        return json.dumps(self.record(), indent=2, ensure_ascii=False) + "\n"

    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        model = self.model
        return {
            "format": FORMAT,
            "input": self.input_path and printable(str(self.input_path)),
            "config": _printable_data(model.plan.config.as_data()),
            "n_items": len(self.names),
            "n_clusters": model.n_clusters,
            "cluster_sizes": np.bincount(self.labelling.cluster).tolist(),
            "n_duplicates": int(np.count_nonzero(self.duplicate_of >= 0)),
            "scores": {name: _number(score) for name, score in self.scores.items()},
            "label_tuned": model.plan.fitness.component.needs_labels,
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
            "notes": [printable(note) for note in self.notes],
            "warnings": [printable(warning) for warning in self.warnings],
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
