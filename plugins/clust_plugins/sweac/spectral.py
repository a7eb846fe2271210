"""The `spectral` assigner."""

from typing import Self

from clust import Assigner, Assignment, Context, Features, Refiner, option

#: So wide a Gaussian weighs all of an item's neighbours alike.
_FLAT = 1e6


class Spectral(Assigner):
    """k-means on the directions of the neighbour graph's K lowest eigenvectors.

    After Ng, Jordan and Weiss, On Spectral Clustering (2001). The refiner `ncut` finds them.
    """

    takes_sample = True

    n_neighbors: int = option(10, "Neighbours of each item", low=2, high=64)
    restarts: int = option(10, "Runs of k-means, of which the tightest is kept", low=1)

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        return self._ncut(Context()).memory(n_rows, width, n_clusters)

    def quick(self) -> Self:
        return self.replace(restarts=1)

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        embedding = Features(self._ncut(context).fit_transform(features, context), "cosine")
        kmeans = context.build("assigner", "kmeans", restarts=self.restarts)
        return kmeans.fit_predict(embedding, context)

    def _ncut(self, context: Context) -> Refiner:
        return context.build("refiner", "ncut", patch_size=self.n_neighbors, sigma=_FLAT)
