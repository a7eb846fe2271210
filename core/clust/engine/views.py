"""Several encoders as one, so that all that follows them sees a single output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from clust.algorithms.views import View, weighed
from clust.api.components import Encoder
from clust.api.context import Context
from clust.errors import InputError
from clust.vectors.space import Distance, choose_distance


class Views(Encoder):
    """A job runs each of its `encoders` through that one's own cache, and then calls `join`."""

    #: By name.
    encoders: dict[str, Encoder]

    @property
    def accepts(self) -> tuple[str, ...]:  # type: ignore[override]
        first, *rest = self.encoders.values()
        return tuple(kind for kind in first.accepts if all(kind in one.accepts for one in rest))

    @property
    def distance(self) -> Distance:  # type: ignore[override]
        by_direction = sum(view.weight for view in self._views() if view.distance == "cosine")
        return "cosine" if by_direction > 0.5 else "euclidean"

    @property
    def needs_n_clusters(self) -> bool:
        return any(encoder.needs_n_clusters for encoder in self.encoders.values())

    @property
    def weights(self) -> dict[str, float]:
        return {name: view.weight for name, view in zip(self.encoders, self._views(), strict=True)}

    def options(self) -> dict[str, Any]:
        return {
            f"{name}.{key}": value
            for name, encoder in self.encoders.items()
            for key, value in encoder.options().items()
        }

    def learned(self) -> dict[str, Any]:
        return {
            name: encoder.learned() for name, encoder in self.encoders.items()
        } | super().learned()

    def restore(self, state: dict[str, Any]) -> Self:
        for name, encoder in self.encoders.items():
            encoder.restore(state[name])
        return super().restore(state)

    def check(self, context: Context) -> None:
        for at, encoder in enumerate(self.encoders.values()):
            try:
                encoder.check(context)
            except InputError as error:
                if not at or "views_" in vars(self):
                    raise
                others = " ".join(f"--encoder {name}" for name in [*self.encoders][:at])
                raise InputError(f"{error} To do without this view, give {others}.") from error

    def output_width(self, items: Any) -> int:
        return sum(encoder.output_width(items) or 1 for encoder in self.encoders.values())

    def transform(self, items: Any, context: Context) -> np.ndarray:
        return self.join([encoder.transform(items, context) for encoder in self.encoders.values()])

    def weigh(self, outputs: Sequence[np.ndarray]) -> None:
        pairs = zip(outputs, self.encoders.values(), strict=True)
        views = weighed([(rows, one.distance or choose_distance(rows)) for rows, one in pairs])
        self.views_ = [vars(view) for view in views]

    def join(self, outputs: Sequence[np.ndarray]) -> np.ndarray:
        widths, fitted = [rows.shape[1] for rows in outputs], self._widths()
        if widths != fitted:
            raise InputError(f"The model was fitted on {sum(fitted)} features, not {sum(widths)}.")
        return np.hstack([view(rows) for view, rows in zip(self._views(), outputs, strict=True)])

    def part(self, name: str, joined: np.ndarray) -> np.ndarray:
        """One encoder's rows, out of what `join` gave."""
        at = list(self.encoders).index(name)
        return self._views()[at].inverse(np.hsplit(joined, np.cumsum(self._widths()))[at])

    def _views(self) -> list[View]:
        return [View(**view) for view in self.views_]

    def _widths(self) -> list[int]:
        return [len(view.centre) for view in self._views()]


def main_view(encoder: Encoder, values: np.ndarray) -> tuple[Encoder, np.ndarray]:
    """A single encoder with its rows, for relating them to words: one that reads words, if any."""
    if not isinstance(encoder, Views):
        return encoder, values
    each, weights = encoder.encoders, encoder.weights
    name = max(each, key=lambda name: (hasattr(each[name], "encode_phrases"), weights[name]))
    return each[name], encoder.part(name, values)
