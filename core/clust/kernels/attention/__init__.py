"""Graph attention, forward and backward. `clust.nn.attention` makes it differentiable."""

from functools import cached_property

import numpy as np

from clust.kernels.arrays import (
    Array,
    device_of,
    floats,
    integers,
    moved,
    require_range,
    require_shape,
)
from clust.kernels.dispatch import Backend, Kernel


def _cost(values: Array, *others: Array) -> tuple[float, int]:
    """The forward pass's, for both: the backward one doubles the work and the copies alike."""
    neighbors = next(array for array in others if array.dtype == np.int32)
    copied = 2 * values.nbytes + (1 + values.shape[1]) * neighbors.nbytes
    return 2e-10 * neighbors.size * values[:1].size, copied


KERNEL = Kernel("graph_attention", __name__, cpu="c++", cost=_cost)

#: The slope of the LeakyReLU below zero.
SLOPE = 0.2


class AttentionGraph:
    """A checked graph with its transpose. Build it once and reuse it in every training step.

    Parameters
    ----------
    neighbors : integers of shape (N, k)
        The nodes that each node attends to, itself included if it should.
    n_sources : int, optional
        How many nodes can be attended to, if not N: new nodes may attend to fitted ones.
    """

    def __init__(self, neighbors: Array, n_sources: int | None = None) -> None:
        # A private copy, as the kernels trust the range that is checked here.
        self._neighbors = moved(integers("neighbors", neighbors, 2), None).copy()
        self.shape: tuple[int, int] = self._neighbors.shape
        self.n_sources = self.shape[0] if n_sources is None else n_sources
        require_range("neighbors", self._neighbors, self.n_sources)
        self._copies: dict[tuple[str, object], Array] = {}

    @cached_property
    def _edges(self) -> np.ndarray:
        """Positions in the flattened `neighbors`, grouped by the node that they name."""
        return np.argsort(self._neighbors, axis=None, kind="stable")

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each node's group begins in `_edges`, and where the last ends."""
        counts = np.bincount(self._neighbors.ravel(), minlength=self.n_sources)
        return np.concatenate([[0], np.cumsum(counts)])

    def _beside(self, values: Array, *parts: str) -> list[Array]:
        device = device_of(values)
        for part in parts:
            if (part, device) not in self._copies:
                self._copies[part, device] = moved(getattr(self, part), device)
        return [self._copies[part, device] for part in parts]


def _checked(values: Array, source: Array, target: Array, graph: AttentionGraph) -> list[Array]:
    values = floats("values", values, 3)
    source, target = floats("source", source, 2), floats("target", target, 2)
    heads, width = values.shape[1:]
    require_shape("values", values, (graph.n_sources, heads, width), "the graph")
    require_shape("source", source, (graph.n_sources, heads), "values")
    require_shape("target", target, (graph.shape[0], heads), "values and the graph")
    return [values, source, target]


def attention_forward(
    values: Array,
    source: Array,
    target: Array,
    graph: AttentionGraph,
    bias: Array | None = None,
    *,
    backend: Backend = "auto",
) -> tuple[Array, Array]:
    """Average each node's neighbours with softmax weights, in float32.

    For ``j = neighbors[i, slot]``, the logit of head h is
    ``LeakyReLU(target[i, h] + source[j, h]) + bias[i, slot]``. A bias of -inf masks an edge, and
    a node with no edge left gets zeros.

    Returns
    -------
    out : shape (N, H, D), like `values`
    weights : shape (N, k, H)
    """
    arrays = _checked(values, source, target, graph)
    if bias is not None:
        bias = floats("bias", bias, 2)
        require_shape("bias", bias, graph.shape, "the graph")
    out, weights = KERNEL.run(
        "forward", backend, *arrays, *graph._beside(arrays[0], "_neighbors"), bias
    )
    return out, weights


def attention_backward(
    gradient: Array,
    values: Array,
    source: Array,
    target: Array,
    graph: AttentionGraph,
    out: Array,
    weights: Array,
    *,
    backend: Backend = "auto",
) -> tuple[Array, ...]:
    """Turn the `gradient` of the forward `out` into those of values, source and target."""
    arrays = _checked(values, source, target, graph)
    heads, width = arrays[0].shape[1:]
    for name, array, shape in (
        ("gradient", gradient, (graph.shape[0], heads, width)),
        ("out", out, (graph.shape[0], heads, width)),
        ("weights", weights, (*graph.shape, heads)),
    ):
        arrays.append(floats(name, array, 3))
        require_shape(name, arrays[-1], shape, "values and the graph")
    links = graph._beside(arrays[0], "_neighbors", "_starts", "_edges")
    return KERNEL.run("backward", backend, *arrays, *links)
