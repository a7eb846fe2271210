"""The edits that ``clust edit`` and `Pipeline.edit` are asked for."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from clust.corrections.edits import Cluster, Edit, Merge, Move, Rename, Split
from clust.errors import InputError
from clust.io.assignments import ItemFinder, read_sorting, refuse_index_labels
from clust.io.run import Run
from clust.jobs.editing import Change, Editor


@dataclass(frozen=True)
class Request:
    """One step. Its parts are applied in this order, so a later one can use a new cluster."""

    source: str | os.PathLike[str] | None = None
    #: The clusters to merge, or several such lists.
    merge: Sequence[Any] = ()
    split: Cluster | Sequence[Cluster] = ()
    #: From the items' names, or their row numbers. None stands for a new cluster.
    move: Mapping[Any, Cluster | None] = field(default_factory=dict)
    rename: Mapping[Cluster, str] = field(default_factory=dict)
    teach: bool = False
    undo: bool = False
    redo: bool = False

    def put_to(self, editor: Editor, preview: bool = False) -> Change | None:
        """None if it asks for nothing."""
        edits = self._edits(editor.run)
        if self.teach and not (self.move or self.source):
            raise InputError("Only moved items can teach. Add --move or --from.")
        if self.undo + self.redo + bool(edits) > 1 or (preview and (self.undo or self.redo)):
            raise InputError("--undo and --redo go with no other option.")
        if self.undo or self.redo:
            return editor.undo() if self.undo else editor.redo()
        if not edits:
            return None
        if any(isinstance(edit, Merge | Split) for edit in edits) and not preview:
            from clust.jobs.naming import Renew

            edits.append(Renew(editor))
        return editor.preview(*edits) if preview else editor.apply(*edits)

    def _edits(self, run: Run) -> list[Edit]:
        edits: list[Edit] = []
        if self.source is not None:
            if not isinstance(self.source, str | os.PathLike):
                raise InputError("from_ takes a path. Give a frame's changes as move={item: name}.")
            edits.append(read_sorting(run, Path(self.source).expanduser(), self.teach))
        if merge := _listed(self.merge):
            edits += map(Merge, map(_listed, merge)) if np.ndim(merge[0]) else [Merge(merge)]
        edits += map(Split, _listed(self.split))
        if len(self.move):
            refuse_index_labels(list(self.move), run.items, run.names)
            finder, by_cluster = ItemFinder(run.names, run.input_path), defaultdict(list)
            for item, cluster in self.move.items():
                if np.asarray(cluster).ndim:
                    raise InputError(f"move gives each item one cluster, not {cluster!r}.")
                by_cluster[cluster].append(str(item))
            edits += [Move(finder.find(items), to, self.teach) for to, items in by_cluster.items()]
        return [*edits, *(Rename(cluster, name or "") for cluster, name in self.rename.items())]


def _listed(clusters: Any) -> list[Any]:
    return [clusters] if np.isscalar(clusters) else list(clusters)
