"""What one stage hands to the next."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from clust.components import Head
from clust.space import Distance, Space, choose_distance

T = TypeVar("T")


class Features:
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
        self.values = values.view()
        self.values.flags.writeable = False
        self.distance = distance or choose_distance(values)
        self.head = head
        self._shared: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def space(self) -> Space:
        """The rows prepared for comparison. For the encoder's output, the reference space."""
        return Space.fit(self.values, self.distance)

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        """`build()`, run once for all the candidates that ask these features for `key`."""
        if key not in self._shared:
            self._shared[key] = build()
        return self._shared[key]
