"""Gives the deep pictures of one input a scale for each like kind, and keeps it for `predict`."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections import defaultdict
from typing import Any, Self

import numpy as np

from clust.errors import UnreadableItemError
from clust.inputs.images.items import Images
from clust.inputs.images.scales import Extent, Scale
from clust.inputs.images.stored_samples import Scales


class ScaledImages(Images):
    """The scales are found once, on the whole input. Any part of it keeps them."""

    _scales: Scales
    _has_scales = False

    @abstractmethod
    def extents(self) -> list[tuple[str, Extent]]:
        """Of each deep picture, with what it is `like`."""

    def scales(self) -> Scales:
        if not self._has_scales:
            groups = defaultdict(list)
            for like, extent in self.extents():
                groups[like].append(extent)
            self._scales = {like: Scale.shared(groups[like]) for like in sorted(groups)}
            self._has_scales = True
        return self._scales

    def check(self) -> None:
        self.scales()

    def digests(self) -> list[bytes | UnreadableItemError]:
        self.scales()
        return super().digests()

    def take(self, rows: np.ndarray) -> Self:
        self.scales()
        return super().take(rows)

    def remember(self) -> dict[str, Any]:
        return {"scales": self.scales()}

    def as_fitted(self, remembered: Any) -> Self:
        """A picture unlike all fitted ones gets its own scale, so that none sways another."""
        other = copy.copy(self)
        saved = remembered["scales"] if isinstance(remembered, dict) else {}
        other._scales = saved and {like: Scale(*ends) for like, ends in saved.items()}
        other._has_scales = True
        return other
