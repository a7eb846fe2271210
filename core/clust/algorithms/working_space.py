"""The space in which to look for groups: the reference space, less two things that mislead."""

import numpy as np

from clust.algorithms.blur import blurred
from clust.linalg import spaced_rows
from clust.vectors.space import Space

_NARROWEST, _FEWEST_ROWS = 64, 100
#: How far a spectrum may stray from that of white noise and still be taken for it.
_SLACK = 1.06


def working_space(space: Space) -> Space:
    """Without the gaps between the steps of a column, or the axes that hold only white noise."""
    return denoised(space) or blurred(space)


def denoised(space: Space) -> Space | None:
    """Only a few axes, if all the others follow the law of Marchenko and Pastur (1967).

    Their noise would drown the distances. Natural data, whose variances fall steadily, never does.
    """
    return space.shared("denoised", lambda: _leading_axes(space))


def _leading_axes(space: Space) -> Space | None:
    rows, width = spaced_rows(space.vectors), space.values.shape[1]
    if rows.shape[1] < _NARROWEST or len(rows) < _FEWEST_ROWS:
        return None
    variances, quarter = np.einsum("ij,ij->j", rows, rows), rows.shape[1] // 4
    top, upper, lower = _noise_variances(len(rows), width, [0, quarter, 3 * quarter])
    n_signals = np.count_nonzero(variances > _SLACK * variances[quarter] * top / upper)
    is_white = variances[quarter] * lower < _SLACK * variances[3 * quarter] * upper
    if not is_white or not 0 < n_signals <= quarter // 2:
        return None
    return Space.fit(space.vectors[:, : n_signals + 1], "euclidean")


def _noise_variances(n_rows: int, width: int, ranks: list[int]) -> np.ndarray:
    """Up to a common factor, those of white noise's principal axes of these ranks."""
    count = min(n_rows, width)
    root = np.sqrt(count / max(n_rows, width))
    angles = np.linspace(0, np.pi, 200, endpoint=False)
    variances = 1 + root**2 + 2 * root * np.cos(angles)
    above = np.cumsum(np.sin(angles) ** 2 / variances)
    return np.interp(ranks, count * above / above[-1], variances)
