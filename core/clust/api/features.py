"""What one stage hands to the next."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from clust.vectors.memo import Sharing
from clust.vectors.space import Distance, Space, choose_distance

#: Turns a stage's output (N, d) into cluster probabilities (N, K).
Head = Callable[[np.ndarray], np.ndarray]


class Features(Sharing):
    """A stage's output, with whatever has been derived from it.

    Attributes
    ----------
    values : array (N, d)
        The output itself, untouched and read-only.
    distance : {"cosine", "euclidean"}
        How its rows are compared.
    head : callable or None
        The clustering head that the stage trained: values -> probabilities (N, K).
    """

    def __init__(
        self,
        values: np.ndarray,
        distance: Distance | None = None,
        head: Head | None = None,
    ) -> None:
        super().__init__()
        self.values = values.view()
        self.values.flags.writeable = False
        self.distance = distance or choose_distance(values)
        self.head = head

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def space(self) -> Space:
        """The rows prepared for comparison. For the encoder's output, the reference space."""
        return Space.fit(self.values, self.distance)
