"""The `layout` refiner."""

import numpy as np

from clust import Choice, Context, Features, Refiner, option
from clust.algorithms.graph import fuzzy_graph
from clust.algorithms.layout import first_positions, layout
from clust.algorithms.plane import plane_layout


class Layout(Refiner):
    """Draws linked items together and pushes the rest apart, as UMAP does, in a few dimensions."""

    takes_sample = True

    width: int = option(16, "Dimensions of the output", low=1, high=256)
    n_neighbors: int | None = option(
        None, "Neighbours of each item; by default 15, or 10 for up to 1,000 items", low=1, high=200
    )
    epochs: int = option(100, "Passes over the graph; a plane takes three times as many", low=0)
    repulsion: float = option(
        1.0, "How hard unlinked items push each other", low=0, high=100, search=Choice(0.5, 1.0)
    )

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:

        return self._layout(features, context, self.epochs, None)

    def refit(self, features: Features, previous: np.ndarray, context: Context) -> np.ndarray:
        return self._layout(features, context, self.epochs // 3, previous)

    def _layout(
        self, features: Features, context: Context, epochs: int, start: np.ndarray | None
    ) -> np.ndarray:
        graph, rng = fuzzy_graph(features.space, self.n_neighbors), context.rng()
        vectors, repulsion = features.space.vectors, self.repulsion
        if start is None:
            start = first_positions(graph, vectors, self.width, rng)
        if start.shape[1] == 2:
            return plane_layout(graph, start, rng, epochs=3 * epochs, repulsion=repulsion)
        return layout(
            graph, vectors, self.width, rng, epochs=epochs, start=start, repulsion=repulsion
        )
