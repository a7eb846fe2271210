"""The 2-D map."""

import numpy as np

from clust.algorithms.blur import blurred
from clust.algorithms.graph import fuzzy_graph, fuzzy_weights
from clust.algorithms.layout import layout
from clust.engine.model import Model
from clust.kernels import knn_graph
from clust.linalg import principal_axes
from clust.partitions import members_of
from clust.vectors.space import Space

_EPOCHS, _STRETCH = 60, 1.4
#: A graph of fewer rows than this has no shape worth laying out.
_FEW = 20
#: Of a larger run, a sample is laid out, with at least this many of each cluster.
_MOST_LAID_OUT, _LEAST_OF_CLUSTER = 12_000, 16
#: The widest axes are enough to find a row's place among them.
_AXES = 48
GRID = 65_535


def map_positions(model: Model, rows: np.ndarray) -> np.ndarray:
    """Whole numbers (len(rows), 2) up to `GRID`. Flat data is drawn as it is."""
    space, values = blurred(model.reference), model.encoded.values
    if values.shape[1] <= 2:
        points = values[rows].astype(np.float64)
    elif len(space) < _FEW:
        points = space.vectors[rows, :2].astype(np.float64)
    else:
        points = (
            _laid_out(space)[rows]
            if len(space) <= _MOST_LAID_OUT
            else _placed(space, model.labels, rows)
        )
        points -= points.mean(axis=0)
        # Neither a layout's direction nor its proportions mean anything, and screens are wide.
        points = points @ principal_axes(points, 2)
        points[:, 0] *= _STRETCH
    points = np.pad(points - points.min(axis=0), ((0, 0), (0, 2 - points.shape[1])))
    return np.rint(points / (points.max() or 1) * GRID).astype(np.int64)


def _laid_out(space: Space) -> np.ndarray:
    return layout(fuzzy_graph(space), space.vectors, 2, np.random.default_rng(0), epochs=_EPOCHS)


def _placed(whole: Space, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each row lies among its nearest of the sample, but for any far from the nearest's place."""
    # The distinct rows come in no order, so the first ones are a fair sample.
    by_cluster = members_of(labels)
    firsts = [each[:_LEAST_OF_CLUSTER] for each in by_cluster]
    sample = np.unique(np.concatenate([np.arange(_MOST_LAID_OUT), *firsts]))
    space = whole.part(sample)
    known, new = (np.ascontiguousarray(own.vectors[:, :_AXES]) for own in (space, whole))
    neighbors, distances = knn_graph(known, 4, queries=new[rows], metric="euclidean", exact=True)
    around = _laid_out(space)[neighbors]
    is_near = np.linalg.norm(around - around[:, :1], axis=2) < 1
    weights = (fuzzy_weights(distances) * is_near)[..., None]
    return (around * weights).sum(axis=1) / weights.sum(axis=1)
