"""Each kernel's tiny case, in which a back end must match the reference before it is used."""

from typing import Any

import numpy as np

from clust.kernels import (
    attention,
    centers,
    knn,
    layout,
    merging,
    population,
    transformer,
    transport,
)
from clust.kernels.dispatch import Backend

_ROWS = 24
_NEIGHBORS = (np.arange(_ROWS)[:, None] + [1, 2, 5]) % _ROWS
_LABELS = np.arange(_ROWS) % 3


def _values(*shape: int) -> np.ndarray:
    """Scattered from -1 to 1, without the time that loading `numpy.random` takes."""
    return np.sin(np.arange(np.prod(shape)) ** 2.0).reshape(shape).astype(np.float32)


@knn.KERNEL.checked_by
def _search(backend: Backend) -> tuple[Any, ...]:
    # Narrow and wide rows take different paths.
    narrow = knn.knn_graph(_values(_ROWS, 5), 3, metric="euclidean", backend=backend)
    return *narrow, *knn.knn_graph(_values(_ROWS, 40), 3, backend=backend)


@population.KERNEL.checked_by
def _score(backend: Backend) -> tuple[Any, ...]:
    partitions = np.stack([_LABELS, _LABELS // 2])
    return population.score_population(_values(_ROWS, 5), _NEIGHBORS, partitions, backend=backend)


@merging.KERNEL.checked_by
def _merge(backend: Backend) -> tuple[Any, ...]:
    rows = _values(_ROWS, 5)
    gaps, linkage = np.square(rows[:6, None] - rows[:6]).sum(axis=2), merging.Linkage(0.5, 0.5)
    merges = merging.agglomerate(gaps, 1 / (1 + gaps), 2 ** np.arange(6), linkage, backend=backend)
    return merges, merging.coarsen(rows, _NEIGHBORS, 12, backend=backend)


@transport.KERNEL.checked_by
def _balance(backend: Backend) -> tuple[Any, ...]:
    return (transport.sinkhorn(_values(_ROWS, 19), epsilon=0.5, backend=backend),)


@centers.KERNEL.checked_by
def _update(backend: Backend) -> tuple[Any, ...]:
    return centers.center_update(_values(_ROWS, 5), _LABELS, _values(3, 5), backend=backend)


@attention.KERNEL.checked_by
def _attend(backend: Backend) -> tuple[Any, ...]:
    values = _values(_ROWS, 2, 5)
    given = values, values[..., 0], values[..., 1], attention.AttentionGraph(_NEIGHBORS)
    forward = attention.attention_forward(*given, backend=backend)
    return *forward, *attention.attention_backward(values, *given, *forward, backend=backend)


@layout.KERNEL.checked_by
def _move(backend: Backend) -> tuple[Any, ...]:
    graph = np.arange(_ROWS + 1), _NEIGHBORS[:, 0], np.ones(_ROWS)
    return (layout.layout_epochs(_values(_ROWS, 4), *graph, epochs=1, backend=backend),)


def _transform(backend: Backend) -> tuple[Any, ...]:
    layer = transformer.FrozenLinear(_values(96, 32) / 6, _values(96), backend=backend)
    qkv = layer(_values(8, 32))
    patches = transformer.PixelLinear(_values(8, 6), backend=backend)(np.eye(6, dtype=np.uint8))
    return qkv, transformer.self_attention(qkv, 2, queries=8, backend=backend), patches


transformer.KERNEL.checked_by(_transform, tolerance=0.05)  # It rounds to 8 bits.
