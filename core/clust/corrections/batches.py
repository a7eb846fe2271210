"""What a run keeps of each `update`."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Origin:
    """A folder or a file that holds some of the run's items. A later one overrides an earlier."""

    #: Relative if it lies within the run's input; None for data in memory.
    path: str | None
    #: Of a file that holds many items; see `clust.io.source`.
    fingerprint: int
    #: Positions in the run, and for each its path in that folder or its row in that file.
    items: np.ndarray
    #: The row is -1 for one that a new version of the file has lost.
    entries: list[str] | np.ndarray


@dataclass(frozen=True, eq=False)
class Batch:
    origin: Origin
    #: Positions of the new items that are in no fitted cluster, and for each the cluster that was
    #: proposed instead, or -1 if it is unsure.
    novel: np.ndarray
    proposed: np.ndarray
    #: (id, name): what was suggested for the clusters that it proposed.
    names: list[tuple[int, str]]
