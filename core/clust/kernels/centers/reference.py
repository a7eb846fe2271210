"""The formulas in float64."""

import numpy as np

from clust.kernels.arrays import require_finite, require_range


def update(
    x: np.ndarray, labels: np.ndarray, centers: np.ndarray, *, rate: float
) -> tuple[np.float32, np.ndarray, np.ndarray]:
    require_range("labels", labels, len(centers))
    require_finite("x or centers", x, centers)
    offsets = x.astype(np.float64) - centers[labels]
    with np.errstate(over="ignore"):
        loss = np.float32(0.5 * np.square(offsets).sum() / len(x))
    require_finite("x or centers", np.asarray(loss))
    pulls = np.zeros(centers.shape)
    np.add.at(pulls, labels, offsets)
    counts = np.bincount(labels, minlength=len(centers))
    moved = centers + rate * pulls / (1 + counts[:, None])
    return loss, (offsets / len(x)).astype(np.float32), moved.astype(np.float32)
