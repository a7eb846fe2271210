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

    def beside(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class and the cluster of every item that has a class."""
        known = self.classes >= 0
        return self.classes[known], (labels if self.rows is None else labels[self.rows])[known]
