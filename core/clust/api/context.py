"""What every component of a run shares. True labels are not in it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from clust.api.hooks import Kind
from clust.api.messages import Journal, Message
from clust.api.progress import Progress
from clust.api.registry import Registry, installed

if TYPE_CHECKING:
    from clust.api.items import Items
    from clust.vectors.distinct import DistinctRows
    from clust.vectors.space import Space

Device = Literal["cpu", "cuda"]


@dataclass(frozen=True, eq=False)
class Context:
    """Handed to every method of a component. `Context()` will do for trying one alone."""

    seed: int = 0
    device: Device = "cpu"
    #: Every raw item; None in a loaded run.
    all_items: Items | None = None
    #: After encoding: the items' distinct rows, and how many items each row stands for.
    rows: DistinctRows | None = None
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
    journal: Journal = field(default_factory=Journal)

    @cached_property
    def items(self) -> Items | None:
        """A raw item for each row. Until the encoder has run, every item is a row."""
        if self.all_items is None or self.rows is None:
            return self.all_items
        return self.all_items.take(self.rows.first)

    @property
    def row_of_item(self) -> np.ndarray | None:
        return self.rows.of_item if self.rows else None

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
        self.journal.built.add(name)
        return self.registry.build(kind, name, {**options, **self.settings.get(name, {})})

    def note(self, text: str) -> None:
        self.journal.add([Message("note", text)])

    def warn(self, text: str) -> None:
        self.journal.add([Message("warning", text)])

    def aside(self) -> Context:
        """For work whose messages may not reach the user, such as a candidate that loses."""
        return replace(self, journal=Journal(built=self.journal.built))
