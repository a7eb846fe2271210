"""Four spectral embeddings: each builds a Laplacian and keeps its K lowest eigenvectors."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from clust import Choice, Context, Features, InputError, Projection, Refiner, Space, option
from clust.linalg import cross_product, map_rows
from clust.partitions import neighbor_graph
from clust.threads import serial_blas
from clust_plugins.lerdc.eigen import Operator, block_width, lowest_eigenvectors
from clust_plugins.lerdc.patches import Patches

#: The paper's size first. The others are tried while the graph has more pieces than clusters.
_USUAL_SIZES = (5, 7, 10, 15)
_SEARCHED_SIZES = Choice(4, 5, 7, 10)
_TRIVIAL_HELP = "Drop the constant eigenvector and take one more"
_KEPT_BYTES = 256 << 20
_RIDGE_HELP = "As a multiple of the patches' mean scatter"


class Spectral(Refiner):
    """The output is (N, K) with orthonormal columns, as `rotation` takes it."""

    patch_size: int | None = option(
        None,
        "An item and its neighbours; by default 5, or up to 15 if the graph needs it",
        low=2,
        high=64,
        search=_SEARCHED_SIZES,
    )
    drop_trivial: bool = option(False, _TRIVIAL_HELP)

    @property
    def needs_n_clusters(self) -> bool:
        return True

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        patches = 40 * (self.patch_size or _USUAL_SIZES[-1]) ** 2
        return n_rows * (patches + 48 * block_width(n_clusters))

    @abstractmethod
    def operator(self, space: Space, size: int) -> Operator: ...

    def neighbors(self, space: Space, size: int) -> np.ndarray:
        return space.neighbors(size - 1)[0]

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        space, name = features.space, type(self).__name__.lower()
        count = min(context.n_clusters + self.drop_trivial, len(space))
        size = self._size(space, context, name)
        same_solve = self.replace(patch_size=size, drop_trivial=False).options().items()
        vectors, is_settled = _recent(
            space,
            (name, *same_solve, block_width(count), context.seed),
            lambda: lowest_eigenvectors(self.operator(space, size), count, context.rng()),
        )
        if not is_settled:
            context.warn(f"The eigenvectors of {name} are rough. Raise {name}.patch_size.")
        vectors = vectors[:, :count]
        return without_constant(vectors) if self.drop_trivial else vectors.copy()

    def _size(self, space: Space, context: Context, name: str) -> int:
        sizes = (self.patch_size,) if self.patch_size else _USUAL_SIZES
        pieces = []
        for size in sizes:
            pieces.append(_count_pieces(self.neighbors(space, size)))
            if pieces[-1] <= context.n_clusters:
                return size
        context.warn(
            f"The neighbour graph of {name} falls into {min(pieces)} pieces, more than there are "
            f"clusters, so which pieces share one is arbitrary. Raise -k or {name}.patch_size."
        )
        return sizes[int(np.argmin(pieces))]


class Lerdc(Spectral):
    """Sums ``H expm(-A / |A|) H`` over all patches, with A a patch's regularised Gram matrix.

    A reconstruction of Pak, Image Clustering Using Exponential Regularized Discriminant Analysis
    (2026): our copy of the paper has no equations.
    """

    drop_trivial: bool = option(True, _TRIVIAL_HELP, search=Choice(True, False))
    regularization: float = option(0.0, _RIDGE_HELP, low=0, high=1e12, search=Choice(0.0, 1.0))

    def operator(self, space: Space, size: int) -> Operator:
        patches = _patches(space, size)
        ridge = self.regularization * patches.mean_spread
        return Operator(patches.laplacian(patches.exponential_gains(ridge)))


class Ldmgi(Spectral):
    """Sums ``H (M + lambda I)^-1 H`` over all patches (Yang et al., IEEE TIP 19(10), 2010)."""

    drop_trivial: bool = option(True, _TRIVIAL_HELP, search=Choice(True, False))
    regularization: float = option(
        1.0, _RIDGE_HELP, low=1e-12, high=1e12, search=Choice(0.01, 1.0, 100.0)
    )

    def operator(self, space: Space, size: int) -> Operator:
        patches = _patches(space, size)
        ridge = self.regularization * patches.mean_spread
        return Operator(patches.laplacian(patches.inverse_gains(ridge)))


class Ncut(Spectral):
    """The normalised Laplacian of Gaussian weights (Yu and Shi, ICCV 2003).

    Here `patch_size` counts the neighbours without the item.
    """

    sigma: float = option(
        1.0,
        "The Gaussian's width, as a multiple of the mean distance to the last neighbour",
        low=1e-12,
        search=Choice(0.5, 1.0, 4.0),
    )

    def neighbors(self, space: Space, size: int) -> np.ndarray:
        return space.neighbors(size)[0]

    def operator(self, space: Space, size: int) -> Operator:
        return Operator(normalised_laplacian(*space.neighbors(size), self.sigma))


class Sec(Spectral):
    """A local Laplacian, plus the cost of predicting the embedding linearly from the vectors.

    That linear map embeds new items (Nie et al., IEEE TNN 22(11), 2011).
    """

    regularization: float = option(
        1.0, _RIDGE_HELP, low=1e-12, high=1e12, search=Choice(0.01, 1.0, 100.0)
    )
    linear_weight: float = option(1.0, "mu, the weight of the linear term", low=0, high=1e6)
    graph: Literal["patches", "ncut"] = option("patches", "The local term")

    def operator(self, space: Space, size: int) -> Operator:
        patches = _patches(space, size)
        ridge = self.regularization * patches.mean_spread
        if self.graph == "ncut":
            local = normalised_laplacian(*space.neighbors(size), 1.0)
        else:
            local = patches.laplacian(patches.inverse_gains(ridge))
        shifted = local + self.linear_weight * sparse.eye_array(len(space))
        factor = linear_factor(space.vectors, ridge) * np.sqrt(self.linear_weight)
        return Operator(sparse.csr_array(shifted), factor)

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        embedding, space = super().fit_transform(features, context), features.space
        patches = _patches(space, self._size(space, context, "sec"))
        ridge = self.regularization * patches.mean_spread
        self.slopes_, self.offsets_ = ridge_regression(space.vectors, embedding, ridge)
        self.projection_ = vars(space.projection)
        return embedding

    def transform(self, features: Features, context: Context) -> np.ndarray:
        vectors = Projection(**self.projection_)(features.values)
        return map_rows(lambda rows: rows @ self.slopes_ + self.offsets_, vectors)


def without_constant(vectors: np.ndarray) -> np.ndarray:
    """One column fewer. On a graph in pieces the constant vector need not be the first."""
    centred = vectors - vectors.mean(axis=0)
    with serial_blas:
        lengths, turn = np.linalg.eigh(cross_product(centred, centred))
    return map_rows(lambda rows: rows @ (turn[:, 1:] / np.sqrt(lengths[1:])), centred)


def normalised_laplacian(
    neighbors: np.ndarray, distances: np.ndarray, sigma: float
) -> sparse.csr_array:
    width = sigma * (float(distances[:, -1].mean()) or 1.0)
    exponents = (distances.astype(np.float64) / width) ** 2
    if np.median(exponents[:, 0]) > 700:
        raise InputError(f"With ncut.sigma = {sigma:g} the graph's weights vanish. Raise it.")
    # The floor keeps a far outlier tied to its neighbours.
    one_way = neighbor_graph(
        neighbors, np.exp(-np.minimum(exponents, exponents[:, :1].clip(max=20) + 20))
    )
    weights = one_way.maximum(one_way.T)
    scales = sparse.diags_array(weights.sum(axis=1) ** -0.5)
    return sparse.csr_array(sparse.eye_array(len(neighbors)) - scales @ weights @ scales)


def linear_factor(vectors: np.ndarray, ridge: float) -> np.ndarray:
    """F such that ``I - F F^T`` gives the cost of the best ridge regression on `vectors`."""
    centred, inverse_root = _ridge_parts(vectors, ridge)
    constant = np.full(len(vectors), len(vectors) ** -0.5)
    return np.column_stack([constant, map_rows(lambda rows: rows @ inverse_root, centred)])


def ridge_regression(
    vectors: np.ndarray, targets: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    centred, inverse_root = _ridge_parts(vectors, ridge)
    with serial_blas:
        slopes = inverse_root @ (inverse_root.T @ cross_product(centred, targets))
        return slopes, targets.mean(axis=0) - vectors.mean(axis=0, dtype=np.float64) @ slopes


def _ridge_parts(vectors: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    with serial_blas:
        scatter, axes = np.linalg.eigh(cross_product(centred, centred))
    return centred, axes / np.sqrt(np.maximum(scatter, 1e-12 * scatter[-1]) + ridge)


def _recent(
    space: Space, key: Hashable, solve: Callable[[], tuple[np.ndarray, bool]]
) -> tuple[np.ndarray, bool]:
    """`solve()`, kept for other candidates while there is room."""
    kept: dict[Hashable, tuple[np.ndarray, bool]] = space.shared("eigenvectors", dict)
    kept[key] = found = kept.pop(key, None) or solve()
    while len(kept) > 1 and sum(vectors.nbytes for vectors, _ in kept.values()) > _KEPT_BYTES:
        del kept[next(iter(kept))]
    return found


def _patches(space: Space, size: int) -> Patches:
    return space.shared(
        ("patches", size), lambda: Patches.fit(space.vectors, space.neighbors(size - 1)[0])
    )


def _count_pieces(neighbors: np.ndarray) -> int:
    return connected_components(neighbor_graph(neighbors), directed=False)[0]
