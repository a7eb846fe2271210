"""The true labels, as a metric that asks for them gets them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Truth:
    """Partitions label the distinct rows, while true labels belong to items and may be missing."""

    #: For each item, its class from 0, or -1.
    classes: np.ndarray
    #: For each item, its distinct row. None if the items are the rows.
    rows: np.ndarray | None = None

    def of_rows(self, rows: np.ndarray) -> "Truth":
        """For a partition of just these distinct rows, in this order."""
        own = np.arange(len(self.classes)) if self.rows is None else self.rows
        place = np.full(own.max() + 1, -1)
        place[rows] = np.arange(len(rows))
        kept = place[own] >= 0
        return Truth(self.classes[kept], place[own[kept]])

    def beside(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class and the cluster of every item that has a class."""
        known = self.classes >= 0
        return self.classes[known], (labels if self.rows is None else labels[self.rows])[known]
