"""Decides whether the data has no groups: one Gaussian, or columns that ignore each other."""

from collections.abc import Callable
from functools import partial

import numpy as np

from clust import Space
from clust.algorithms.blur import blurred
from clust.algorithms.separate_groups import in_tiny_group, is_mostly_apart
from clust.algorithms.working_space import denoised, working_space
from clust.kernels import knn_graph
from clust.linalg import principal_axes, row_lengths, spaced_rows
from clust.threads import serial_blas

#: Up to this many far-off items are outliers, unless they form a group.
_STRAYS = 4
_FEW, _LEADING = 60, 16
_SIMULATIONS, _SHUFFLES = 24, 8
#: Of two independent columns one may hold the groups. Among more, it must show a gap.
_POROUS_IN_PLANE, _POROUS = 0.3, 0.1
#: Peaks this many deviations apart have a gap, unless so few values are only the steps of a scale.
_PEAKS_APART, _FEWEST_VALUES = 4.5, 25


def is_one_cloud(space: Space, porosity: Callable[[], float]) -> bool:
    """`porosity` gives that of the best clusters that can be found."""
    if is_mostly_apart(space) or (len(space) > _FEW and in_tiny_group(blurred(space)).any()):
        return False
    if _is_gaussian(working_space(space)):
        return True
    if denoised(space):
        return False
    is_flat = space.values.shape[1] <= 2
    if not _are_independent(space.values) or (is_flat and any(map(_has_valley, space.values.T))):
        return False
    # Along a long line, chance leaves gaps that few edges cross.
    if space.values.shape[1] == 1 and len(space) > 2 * _FEW:
        return True
    widest = space.values[:, spaced_rows(space.values).std(axis=0).argmax()]
    return porosity() > (_POROUS_IN_PLANE if is_flat or _has_gap(widest) else _POROUS)


def _has_gap(column: np.ndarray) -> bool:
    """Whether it has a valley, and the two sides of its best split lie far apart."""
    values = np.sort(spaced_rows(column).astype(float))
    if len(np.unique(values)) < _FEWEST_VALUES or not _has_valley(values):
        return False
    low, high = np.split(values, [_explained_by_splits(values - values.mean()).argmax() + 1])
    within = (len(low) * low.var() + len(high) * high.var()) / len(values)
    return bool(high.mean() - low.mean() > _PEAKS_APART * np.sqrt(within))


def _has_valley(column: np.ndarray) -> bool:
    """Whether some run of values is far sparser than the densest on each side of it."""
    values = np.sort(spaced_rows(column).astype(float))
    if len(gaps := np.diff(np.unique(values))) < 2:
        return False
    # Rounded values would each be a peak.
    values = np.sort(values + np.median(gaps) * np.random.default_rng(0).random(len(values)))
    for run in (10, 25, 60, 150, 400):
        if len(values) >= 4 * run:
            widths = np.log(values[run:] - values[:-run] + 1e-300)
            left, right = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
            by_chance = 2.3 * np.sqrt((2 * np.log(len(values) / run) + 2) / run)
            if (widths - np.maximum(left, right)).max() > by_chance:
                return True
    return False


def _are_independent(values: np.ndarray) -> bool:
    """Whether no two columns go together by more than chance would have them."""
    rows = spaced_rows(values, 2000)
    # Most inputs fail on their first few columns.
    parts = rows[:, :_LEADING], spaced_rows(rows.T, 1000).T
    return all(map(_are_uncorrelated, parts)) and not _is_shaped(rows)


def _is_shaped(rows: np.ndarray) -> bool:
    """Whether neighbours lie closer than in shuffled columns, as uncorrelated groups do.

    So do those of one cloud with heavy tails, but also after random flips about its centre. In up
    to three columns, symmetric shapes such as rings would pass for that.
    """
    rows, rng = spaced_rows(rows[:, : 4 * _LEADING], 600), np.random.default_rng(0)
    rows = rows[:, (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0) > 3]
    if rows.shape[1] < 2 or len(rows) < 20:
        return False
    rows = (rows - np.median(rows, axis=0)) / rows.std(axis=0)
    draws = lambda: rng.permuted(rows, axis=0), lambda: rows * rng.choice([-1, 1], rows.shape)
    draws_made = draws[: 1 + (rows.shape[1] > 3)]
    # Thin shapes show among the very nearest, and groups farther out.
    spacings = partial(_spacing, most=2), _spacing
    return any(all(_is_low(s, rows, draw, _SHUFFLES) for draw in draws_made) for s in spacings)


def _is_low(
    statistic: Callable[[np.ndarray], float],
    rows: np.ndarray,
    draw: Callable[[], np.ndarray],
    count: int,
) -> bool:
    chance = [statistic(draw()) for _ in range(count)]
    return bool(statistic(rows) < np.mean(chance) - 4.5 * np.std(chance, ddof=1))


def _are_uncorrelated(rows: np.ndarray) -> bool:
    """By their ranks, from 0 to 16."""
    ordered, count = np.sort(rows, axis=0), len(rows)
    steps = ordered[count * np.arange(16) // 16]
    ranks = np.array([rows > step for step in steps]).sum(axis=0, dtype=np.float32)
    # The columns of one category are never high together, which says nothing of groups.
    # Its blanks make a third value, between the two.
    is_flag = (np.diff(ordered, axis=0) > 0).sum(axis=0) < 3
    is_high, varies = np.where(is_flag, rows == ordered[-1], ranks > 0), ranks.any(axis=0)
    ranks, highs = ranks[:, varies], is_high[:, varies].astype(np.float32)
    standard = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    with serial_blas:
        scores = np.square(standard.T @ standard) / count
        is_pair = np.triu(highs.T @ highs > 0, 1)
    if not (pairs := np.count_nonzero(is_pair)):
        return True
    highest, mean = scores[is_pair].max(), scores[is_pair].mean()
    return bool(highest < 3 * np.log(pairs) + 14 and mean < 1.1 + 6 * np.sqrt(2 / pairs))


def _is_gaussian(space: Space) -> bool:
    """Whatever a Gaussian's shape, its whitened principal components are a random frame.

    Their moments expose most departures at once. Small samples need more, so they are then
    compared with simulated frames.
    """
    rows = spaced_rows(space.vectors[:, : 4 * _LEADING], 200_000).astype(np.float64)
    is_stray = _strays(rows)
    if (~is_stray).sum() < 4 or not rows[~is_stray].std(axis=0).any():
        return True
    if space.distance == "cosine" and len(rows) < _FEW and not is_stray.any():
        # So few embeddings fit some Gaussian, whatever they show: only a round one counts.
        variances, width = rows.var(axis=0), len(space.projection.mean)
        if variances[0] > 1.3 * (len(rows) ** -0.5 + width**-0.5) ** 2 * variances.sum():
            return False
    with serial_blas:
        frame = _whitened(rows[~is_stray])[:, : min(_LEADING, (~is_stray).sum() // 3)]
        return not (_has_odd_moments(frame) or _is_lumpy(spaced_rows(frame, 400)))


def _strays(rows: np.ndarray) -> np.ndarray:
    offsets = rows - np.median(spaced_rows(rows, 1000), axis=0)
    radii = row_lengths(offsets)
    is_far = radii > 8 * np.median(radii)
    return is_far & (is_far.sum() <= _STRAYS)


def _whitened(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=0)
    rows = rows @ principal_axes(rows, _LEADING)
    spreads = rows.std(axis=0)
    return (rows / (spreads + 1e-300))[:, spreads > 1e-5 * spreads[0]]


def _has_odd_moments(frame: np.ndarray) -> bool:
    """Mardia's skewness, and each axis's kurtosis, far beyond chance and not negligible."""
    count, width = frame.shape
    skewness = sum(np.sum(((frame * axis[:, None]).T @ frame / count) ** 2) for axis in frame.T)
    terms = width * (width + 1) * (width + 2) / 6
    kurtosis = np.mean(np.square(frame * frame), axis=0) - 3
    error = np.sqrt(24 / count)
    return bool(
        skewness > 6 * (terms + 6 * np.sqrt(2 * terms) + 10) / count + 0.05
        or kurtosis.min(initial=0) < -max(0.5, 4 * error)
        or kurtosis.max(initial=0) > max(0.5, 12 * error)
    )


def _is_lumpy(frame: np.ndarray) -> bool:
    """Whether the first axis splits in two, or neighbours crowd in the first 1, 2, 4 or more."""
    rng = np.random.default_rng(0)

    def is_low(statistic: Callable[[np.ndarray], float], width: int) -> bool:
        def draw() -> np.ndarray:
            return _whitened(rng.standard_normal((len(frame), width)))

        return _is_low(statistic, _whitened(frame[:, :width]), draw, _SIMULATIONS)

    widths = sorted({min(2**power, frame.shape[1]) for power in range(5)})
    return is_low(_left_by_split, 1) or any(is_low(_spacing, width) for width in widths)


def _left_by_split(rows: np.ndarray) -> float:
    """The log share of the first column's variance that its best split leaves."""
    return float(np.log(max(1 - _explained_by_splits(np.sort(rows[:, 0])).max(), 1e-9)))


def _explained_by_splits(values: np.ndarray) -> np.ndarray:
    """For centred values in order, the variance between the two sides of each split."""
    below = np.arange(1, len(values))
    explained: np.ndarray = np.cumsum(values)[:-1] ** 2 / (below * below[::-1])
    return explained


def _spacing(rows: np.ndarray, most: int = 10) -> float:
    k = min(max(len(rows) // 8, 3), len(rows) // 3, most)
    distances = knn_graph(rows, k, metric="euclidean")[1]
    return float(np.log(distances[:, -1] + 1e-9).mean())
