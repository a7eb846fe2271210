"""The `layout` refiner."""

import numpy as np
from scipy import sparse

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
        return self.of_graph(fuzzy_graph(features.space, self.n_neighbors), features, None, context)

    def refit(self, features: Features, previous: np.ndarray, context: Context) -> np.ndarray:
        graph = fuzzy_graph(features.space, self.n_neighbors)
        return self.of_graph(graph, features, previous, context)

    def of_graph(
        self,
        graph: sparse.csr_array,
        features: Features,
        start: np.ndarray | None,
        context: Context,
    ) -> np.ndarray:
        """The layout of any graph of these rows. From a `start`, it takes a third of the passes."""
        vectors, rng, repulsion = features.space.vectors, context.rng(), self.repulsion
        epochs = self.epochs if start is None else self.epochs // 3
        if start is None:
            start = first_positions(graph, vectors, self.width, rng)
        if start.shape[1] == 2:
            return plane_layout(graph, start, rng, epochs=3 * epochs, repulsion=repulsion)
        return layout(
            graph, vectors, self.width, rng, epochs=epochs, start=start, repulsion=repulsion
        )
