"""The 2-D map."""

import numpy as np

from clust.algorithms.graph import fuzzy_graph
from clust.algorithms.layout import layout
from clust.linalg import principal_axes
from clust.model import Model

_EPOCHS, _STRETCH = 60, 1.4
#: A graph of fewer rows than this has no shape worth laying out.
_FEW = 20
GRID = 65_535


def map_positions(model: Model) -> np.ndarray:
    """Whole numbers (N, 2) up to `GRID`, for the distinct rows. Flat data is drawn as it is."""
    space, values = model.reference, model.encoded.values
    if values.shape[1] <= 2:
        points = values.astype(np.float64)
    elif len(space) < _FEW:
        points = space.vectors[:, :2].astype(np.float64)
    else:
        rng = np.random.default_rng(0)
        points = layout(fuzzy_graph(space), space.vectors, 2, rng, epochs=_EPOCHS)
        points -= points.mean(axis=0)
        # Neither a layout's direction nor its proportions mean anything, and screens are wide.
        points = points @ principal_axes(points, 2)
        points[:, 0] *= _STRETCH
    points = np.pad(points - points.min(axis=0), ((0, 0), (0, 2 - points.shape[1])))
    return np.rint(points / (points.max() or 1) * GRID).astype(np.int64)
