"""Merging from the bottom up: rows into small groups along a graph, and groups into a tree."""

from typing import NamedTuple

import numpy as np

from clust.errors import InputError
from clust.kernels.arrays import floats, integers, require_finite, require_range, require_shape
from clust.kernels.dispatch import Backend, Kernel

KERNEL = Kernel("merging", __name__, cpu="c++", gpu=False)


class Linkage(NamedTuple):
    """The cost of merging two groups: three logarithms, weighed, less two favours to small ones.

    - Ward's: the squared gap times ``h ** balance``, where h is ``a b / (a + b)`` of the sizes.
    - The graph's: the product of the volumes to the power `balance`, over the links between the
      two (Bonald et al., 2018).
    - The spanning tree's: the shortest edge times ``h ** balance``, which, like Genie's rule
      (Gagolewski et al., 2016), makes small groups merge first.

    Without a link, the last two are 100 plus the logarithm of the gap.
    """

    ward: float = 0.0
    graph: float = 0.0
    spanning: float = 0.0
    balance: float = 1.0
    #: The cost falls by the logarithm of the smaller group's `favour`.
    stray: float = 0.0
    #: Groups under this size merge before all others.
    least: float = 0.0

    def favour(self, sizes: np.ndarray) -> np.ndarray:
        return np.minimum(1 + self.stray / sizes, 10)


def coarsen(
    x: np.ndarray, neighbors: np.ndarray, count: int, *, backend: Backend = "auto"
) -> np.ndarray:
    """Labels (N,) for `count` groups of rows, or for more if `neighbors` (N, k) joins no others.

    In each round every group names the adjacent one that is cheapest by Ward's cost, and the
    cheapest two thirds join theirs, at most three together. Nothing is drawn at random, and one
    more row changes only the groups near it.
    """
    x, neighbors = floats("x", x, 2), integers("neighbors", neighbors, 2)
    require_shape("neighbors", neighbors, (len(x), neighbors.shape[1]), "x")
    require_range("neighbors", neighbors, len(x))
    require_finite("x", x)
    return KERNEL.run("coarsen", backend, x, neighbors, count=max(count, 1))[0]


def agglomerate(
    gaps: np.ndarray,
    links: np.ndarray,
    sizes: np.ndarray,
    linkage: Linkage,
    *,
    lengths: np.ndarray | None = None,
    volumes: np.ndarray | None = None,
    backend: Backend = "auto",
) -> np.ndarray:
    """Merge the cheapest two of M groups until one is left.

    Parameters
    ----------
    gaps, links, lengths : symmetric arrays of shape (M, M)
        Between two groups: the squared distance of their centres, the weight of their edges, and
        the logarithm of their shortest edge, which only `linkage.spanning` needs.
    sizes, volumes : positive arrays of shape (M,)
        The volumes are by default the sums of `links`.

    Returns
    -------
    int32 of shape (M - 1, 2)
        Row i names the two branches that form branch M + i, the larger first.
    """
    gaps, links, sizes = (
        floats("gaps", gaps, 2),
        floats("links", links, 2),
        floats("sizes", sizes, 1),
    )
    lengths = gaps if lengths is None else floats("lengths", lengths, 2)
    volumes = floats("volumes", links.sum(axis=1) + 1e-9 if volumes is None else volumes, 1)
    for name, square in (("gaps", gaps), ("links", links), ("lengths", lengths)):
        require_shape(name, square, (len(sizes), len(sizes)), "sizes")
    require_shape("volumes", volumes, sizes.shape, "sizes")
    require_finite("gaps, links or sizes", gaps, links, lengths, sizes, volumes)
    if not len(sizes) or min(sizes.min(), volumes.min()) <= 0:
        raise InputError("sizes and volumes must be positive.")
    arrays = gaps, links, lengths, sizes, volumes
    return KERNEL.run("agglomerate", backend, *arrays, linkage=linkage)[0]
