"""The k nearest neighbours of every row."""

from numbers import Integral
from typing import Literal

from clust.errors import InputError, unknown_name
from clust.kernels.arrays import Array, floats, is_tensor, require_shape
from clust.kernels.dispatch import Backend, Kernel

#: An approximate search takes about as long for a row as an exact one among so many.
_ROWS_MET_IN_CELLS = 25_000


def _cost(
    x: Array, queries: Array | None, *, k: int, exact: bool = True, **_: object
) -> tuple[float, int]:
    """A GPU's search is always exact, so its time grows with the pairs. The estimate is a T4's."""
    rows, width = x.shape
    measured = rows if exact else min(rows, _ROWS_MET_IN_CELLS)
    saved = 1e-12 * measured * width + 5e-8 * k - rows * (1e-13 * width + 1.6e-11)
    asked = x if queries is None else queries
    return len(asked) * saved, x.nbytes + (0 if queries is None else queries.nbytes)


KERNEL = Kernel("knn_graph", __name__, cpu="c++", cost=_cost)
METRICS = ("cosine", "euclidean")
#: From this many rows, `exact=None` allows the approximate search.
APPROXIMATE_FROM = 50_000


def knn_graph(
    x: Array,
    k: int,
    *,
    queries: Array | None = None,
    metric: Literal["cosine", "euclidean"] = "cosine",
    exact: bool | None = None,
    effort: int | None = None,
    backend: Backend = "auto",
) -> tuple[Array, Array]:
    """Find the `k` rows of `x` nearest to each query, nearest first, ties by lower index.

    Parameters
    ----------
    x : array or tensor of shape (N, d)
        Read as float32.
    k : int
        From 1 to N, or to N - 1 without `queries`.
    queries : array or tensor of shape (M, d), optional
        By default the rows of `x`, none of which is then its own neighbour.
    metric : {"cosine", "euclidean"}
        ``1 - cos``, or the distance itself, not its square. Under "cosine" a row of zeros is at
        0 from its like and at 1 from every other row.
    exact : bool, optional
        False allows an approximate search, which aims at a recall above .95. None allows it for
        large inputs only. The distances are exact either way.
    effort : int, optional
        The cells that an approximate search tries for each row, whatever recall that gives. Its
        time then hardly depends on the data. 4 suits embeddings.
    backend : {"auto", "reference", "cpu", "cuda", "cupy"}

    Returns
    -------
    indices : int32 of shape (M, k)
    distances : float32 of shape (M, k)

    Examples
    --------
    >>> knn_graph([[0.0], [1.0], [3.0]], 1, metric="euclidean")[0].ravel().tolist()
    [1, 0, 1]
    """
    if metric not in METRICS:
        raise unknown_name("metric", metric, METRICS)
    x = floats("x", x, 2)
    if queries is not None:
        queries = floats("queries", queries, 2)
        require_shape("queries", queries, (len(queries), x.shape[1]), "x")
    most = max(len(x) - (queries is None), 0)
    if not isinstance(k, Integral) or not 1 <= k <= most:
        raise InputError(
            f"k must be a whole number from 1 to the {most} neighbours that {len(x)} rows "
            f"offer, not {k!r}."
        )
    if effort is not None and (not isinstance(effort, Integral) or effort < 1):
        raise InputError(f"effort must be a whole number from 1, not {effort!r}.")
    if exact is None:
        # Cells take longer to make than a few queries take to answer.
        exact = min(len(x), len(x if queries is None else queries)) < APPROXIMATE_FROM
    indices, distances = KERNEL.run(
        "search",
        backend,
        x,
        queries,
        k=int(k),
        cosine=metric == "cosine",
        exact=exact,
        effort=effort,
        may_decline=backend == "auto" and not is_tensor(x) and not KERNEL.obstacle("cpu"),
    )
    return indices, distances
