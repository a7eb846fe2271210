"""Label-free scores for many partitions of the same rows at once."""

from clust.errors import InputError
from clust.kernels.arrays import Array, floats, integers, require_shape
from clust.kernels.dispatch import Backend, Kernel


def _cost(x: Array, *_: Array) -> tuple[float, int]:
    """For 8 partitions, however many there are.

    Back ends round differently, and workers split a population: its winner must not depend on how.
    """
    labels = 8 * len(x)
    return 3e-10 * (x.shape[1] + 16) * labels, x.nbytes + 20 * labels


KERNEL = Kernel("score_population", __name__, cpu="c++", cost=_cost)


def negative_label() -> InputError:
    return InputError("labels must not be negative.")


def _checked(x: Array, labels: Array) -> tuple[Array, Array]:
    x = floats("x", x, 2)
    if not len(x):
        raise InputError("x has no rows.")
    labels = integers("labels", labels, 2, wide=True)
    require_shape("labels", labels, (len(labels), len(x)), "x")
    return x, labels


def score_population(
    x: Array, neighbors: Array, labels: Array, *, backend: Backend = "auto"
) -> tuple[Array, Array]:
    """Give the mean silhouette and the modularity of each of P partitions.

    The silhouette is taken under the squared Euclidean distance, which on unit rows makes it the
    cosine silhouette. Cluster means give it exactly in O(N K d). Score related partitions in one
    call: a cluster that several of them share is measured once.

    Parameters
    ----------
    x : array or tensor of shape (N, d)
        Read as float32.
    neighbors : integers of shape (N, k)
        The graph has one undirected edge for each entry.
    labels : integers of shape (P, N)
        Not negative; there may be gaps.
    backend : {"auto", "reference", "cpu", "cuda", "cupy"}

    Returns
    -------
    silhouette : float64 of shape (P,)
        NaN for a partition with one cluster. An item alone in its cluster counts as 0.
    modularity : float64 of shape (P,)
        NaN for a graph without edges.
    """
    x, labels = _checked(x, labels)
    neighbors = integers("neighbors", neighbors, 2)
    require_shape("neighbors", neighbors, (len(x), neighbors.shape[1]), "x")
    silhouette, modularity = KERNEL.run("score", backend, x, neighbors, labels)
    return silhouette, modularity


def silhouette_samples(
    x: Array, labels: Array, *, backend: Backend = "auto"
) -> tuple[Array, Array]:
    """Give what `score_population` averages: each item's silhouette, and its rival cluster.

    Returns
    -------
    silhouette : float32 of shape (P, N)
        NaN throughout a partition with one cluster.
    rival : int64 of shape (P, N)
        The label of the other cluster whose members are nearest on average, or -1 if none.
    """
    silhouette, rival = KERNEL.run("samples", backend, *_checked(x, labels))
    return silhouette, rival
