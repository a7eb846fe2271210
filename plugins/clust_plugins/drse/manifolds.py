"""The `umap` and `tsne` refiners, which call their libraries."""

import warnings
from importlib.util import find_spec

import numpy as np

from clust import Context, Features, InputError, Refiner, option


class Umap(Refiner):
    """UMAP (McInnes, Healy and Melville, 2018). `layout` does the same job much faster."""

    takes_sample = True

    width: int = option(2, "Dimensions of the output", low=1, high=256)
    n_neighbors: int = option(10, "Neighbours of each item, itself included", low=2, high=200)
    min_dist: float = option(0.01, "How close items may lie in the output", low=0, high=1)
    epochs: int | None = option(None, "Passes; 500, or 200 past 10,000 items", low=11)

    def check(self, context: Context) -> None:
        if find_spec("umap") is None:
            raise InputError("The refiner umap needs: pip install umap-learn. Or use layout.")

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        vectors = features.space.vectors
        # Its spectral start needs more rows than dimensions.
        if len(vectors) <= self.width + 2:
            return vectors[:, : self.width]
        # It warns of its optional parts and its coming defaults, which a user cannot act on here.
        with warnings.catch_warnings():
            for category in (ImportWarning, FutureWarning):
                warnings.simplefilter("ignore", category)
            from umap import UMAP

            return UMAP(
                n_components=self.width,
                n_neighbors=min(self.n_neighbors, len(vectors) - 1),
                min_dist=self.min_dist,
                n_epochs=self.epochs,
                random_state=_seed(context),
                n_jobs=1,
            ).fit_transform(vectors)


class Tsne(Refiner):
    """Barnes-Hut t-SNE (van der Maaten, 2014), started from the principal components."""

    takes_sample = True

    width: int = option(2, "Dimensions of the output", low=1, high=3)
    perplexity: float = option(30.0, "Roughly, the neighbours of each item", low=1)
    max_iter: int = option(1000, "Steps", low=250)

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        from sklearn.manifold import TSNE
        from threadpoolctl import threadpool_limits

        vectors = features.space.vectors
        if len(vectors) <= self.width + 2:
            return vectors[:, : self.width]
        tsne = TSNE(
            min(self.width, vectors.shape[1]),
            perplexity=min(self.perplexity, (len(vectors) - 1) / 3),
            max_iter=self.max_iter,
            random_state=_seed(context),
        )
        # Its threads add up their forces in no fixed order.
        with threadpool_limits(1):
            return tsne.fit_transform(vectors)


def _seed(context: Context) -> int:
    return int(context.rng().integers(2**31))
