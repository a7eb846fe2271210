"""One fit of a run with its input: what the server shows, and no edit changes."""

from __future__ import annotations

import secrets
from typing import Any

import numpy as np

from clust.api.items import Files, Items
from clust.errors import UnreadableItemError
from clust.io.run import Run
from clust.io.source import fingerprints, is_unchanged
from clust.jobs.job import Job
from clust.server import finding

#: The long side of each size but "small", which is the preview. JPEG holds no more than "full".
SIDES = {"medium": 640, "large": 2048, "full": 65_500}


class Showing:
    def __init__(self, run: Run, items: Items | None) -> None:
        self.run, self.items = run, items
        #: Tells a page whether its items are still the server's.
        self.edition = secrets.token_hex(4)
        self.frame = None if items is None else items.cells()
        self.has_pictures = items is not None and items.has_previews
        self.finds_meaning = finding.reads_phrases(run.model)
        self._search = None if self.frame is None else finding.CellSearch(self.frame, run.names)

    def __len__(self) -> int:
        return len(self.run.names)

    def details(self, item: int) -> dict[str, Any]:
        cells = []
        if self.frame is not None:
            from clust.report.cells import cell_text

            row = self.frame.iloc[[item]]
            cells = [(cell_text(name), cell_text(own.iloc[0])) for name, own in row.items()]
        return {"nearest": finding.nearest_items(self.run.model, item), "cells": cells}

    def picture(self, item: int, size: str) -> bytes | None:
        """A JPEG made from the item, and never a file as it is. None unless it is unchanged."""
        if self.items is None:
            return None
        # What `take` gives looks at the file again, which may have been replaced meanwhile.
        one, known = self.items.take(np.array([item])), self.run.fingerprints
        if isinstance(one, Files) and known is not None:
            if fingerprints(one.root, one) != known[item]:
                return None
        elif not is_unchanged(self.run, self.items, item):
            return None
        try:
            return one.picture(0, SIDES[size]) if size in SIDES else one.kept_preview(0)
        except UnreadableItemError:
            return None

    def find(self, text: str) -> list[int]:
        return self._search(text) if self._search else []

    def find_by_meaning(self, text: str) -> list[int]:
        context = Job().context(self.run.model.plan.config, "cpu", None)
        return finding.closest_in_meaning(self.run.model, text, context)
