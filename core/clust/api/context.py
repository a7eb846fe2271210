"""What every component of a run shares. True labels are not in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from clust.api.hooks import Kind
from clust.api.progress import Progress
from clust.api.registry import Registry, installed
from clust.errors import InputError

if TYPE_CHECKING:
    from clust.api.items import Items
    from clust.vectors.space import Space

Device = Literal["cpu", "cuda"]


@dataclass(frozen=True, eq=False)
class Context:
    """Handed to every method of a component. `Context()` will do for trying one alone."""

    seed: int = 0
    device: Device = "cpu"
    #: The raw items; after encoding, those that the rows stand for.
    items: Items | None = None
    #: After encoding: every raw item, each one's distinct row, and each row's number of items.
    all_items: Items | None = None
    row_of_item: np.ndarray | None = None
    counts: np.ndarray | None = None
    #: The encoder's output, prepared for scoring. None until the encoder has run.
    reference_space: Space | None = None
    #: The candidate's K, for stages that declare `needs_n_clusters`.
    requested_clusters: int | None = None
    #: The least and most clusters, if the user said: for an assigner that finds its own K.
    asked_clusters: tuple[int, int] | None = None
    #: The fewest items in a cluster, if the user said. The pipeline dissolves smaller ones.
    min_size: int | None = None
    #: A folder for checkpoints that outlives an interrupted run, if the run has one.
    workspace: Path | None = None
    progress: Progress = field(default_factory=Progress)
    registry: Registry = field(default_factory=installed)
    #: Options that the user set, by component name.
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: The names that `build` has been asked for.
    built: set[str] = field(default_factory=set)
    #: What the summary and run.json tell the user; add to it with `note`.
    notes: list[str] = field(default_factory=list)
    #: The same for doubts about the result; add to it with `warn`.
    warnings: list[str] = field(default_factory=list)

    @property
    def n_clusters(self) -> int:
        if self.requested_clusters is None:
            raise RuntimeError("Only a stage whose needs_n_clusters is true can read n_clusters.")
        return self.requested_clusters

    @property
    def reference(self) -> Space:
        if self.reference_space is None:
            raise RuntimeError("The reference space exists only once the encoder has run.")
        return self.reference_space

    def rng(self) -> np.random.Generator:
        """A fresh generator: a stage draws the same numbers whatever ran before it."""
        return np.random.default_rng(self.seed)

    def build(self, kind: Kind, name: str, **options: Any) -> Any:
        """Another component, by name. The user's settings for it win over `options`."""
        self.built.add(name)
        return self.registry.build(kind, name, {**options, **self.settings.get(name, {})})

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def resolve_device(requested: str) -> Device:
    """The device for ``auto``, ``cpu`` or ``cuda``."""
    if requested != "cpu" and _cuda_available():
        return "cuda"
    if requested == "cuda":
        raise InputError("Device cuda was asked for, but torch finds no GPU. Use --device cpu.")
    return "cpu"


@cache
def _cuda_available() -> bool:
    # Importing torch takes a second, and a CPU build cannot say yes.
    if metadata.version("torch").endswith("+cpu"):
        return False
    import torch

    return torch.cuda.is_available()
