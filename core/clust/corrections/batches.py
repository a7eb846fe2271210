"""What a run keeps of each `update`."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Batch:
    #: The folder or file that was read; None for data in memory.
    path: str | None
    #: Of a file that holds all its items; see `clust.io.source`.
    fingerprint: int
    #: Positions in the run of the items that it holds, old ones too. A later batch wins.
    items: np.ndarray
    #: For each of them, its path in that folder or its row in that file.
    entries: list[str] | np.ndarray
    #: How many items it added, at the end of the run.
    added: int
    #: Positions of the new items of no known kind, and for each the cluster that was proposed
    #: for it, or -1 if it stayed unsure.
    novel: np.ndarray
    proposed: np.ndarray
