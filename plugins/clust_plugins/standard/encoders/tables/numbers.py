"""Numbers on one scale. The arrays here hold a column in each row, so that many go at once."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from clust_plugins.standard.encoders.tables.categories import CATEGORY_DISTANCE
from clust_plugins.standard.encoders.tables.column import Rule, rounded

#: A tail is long if, among the positive values, the 99th percentile is so many medians.
LONG_TAIL = 4.0
#: The log-like scale is straight below this quantile of the positive values.
KNEE = 0.05
_QUANTILES = (np.arange(200) + 0.5) / 200
_FEWEST_POSITIVE, _FEWEST_VALUES = 20, 8


def learn_numbers(values: np.ndarray, logs: Sequence[bool | None], is_auto: bool) -> list[Rule]:
    """For each column, its `centre`, `scale`, `fill`, what is wild, and any `knee`.

    `logs` says for each whether it takes a log-like scale; None leaves that to its values.
    """
    ordered = np.sort(values, axis=1)
    knees = _knees(ordered, logs)
    found = _standard_scale(ordered := _bent(ordered, knees))
    if is_auto:
        # The gaps of a coarse scale would pass for groups: a step counts as a category at most.
        gaps = np.diff(ordered)
        steps = np.nan_to_num(gaps.min(axis=1, where=gaps > 0, initial=np.inf), posinf=0)
        found["scale"] = np.maximum(found["scale"], steps / CATEGORY_DISTANCE)
    rules = [dict(zip(found, row, strict=True)) for row in np.transpose([*found.values()]).tolist()]
    return [
        rule | {"knee": k} if k else rule for rule, k in zip(rules, knees.tolist(), strict=True)
    ]


def encode_numbers(values: np.ndarray, rules: Sequence[Rule]) -> np.ndarray:
    def each(key: str, default: float = 0) -> np.ndarray:
        return np.array([rule.get(key, default) for rule in rules])[:, None]

    values = np.where(np.isnan(values), each("fill"), _bent(values, each("knee")[:, 0]))
    tame, scale = values.clip(each("low"), each("high")), each("scale")
    # A wild value stays the farthest out, whatever its column weighs, but by under three units.
    with np.errstate(over="ignore"):
        excess = np.arctan((values - tame) / scale / 2) * 6 / math.pi
    return rounded((tame - each("centre")) / scale * each("weight", 1) + excess)


def _bent(values: np.ndarray, knees: np.ndarray) -> np.ndarray:
    """Like the logarithm above the knee, and defined for zero and below."""
    if not (has_knee := knees > 0).any():
        return values
    values = values.copy()
    values[has_knee] = np.arcsinh(values[has_knee] / knees[has_knee, None])
    return values


def _knees(ordered: np.ndarray, logs: Sequence[bool | None]) -> np.ndarray:
    """0 for a column that stays as it is."""
    count, positive = (~np.isnan(ordered)).sum(axis=1), (ordered > 0).sum(axis=1)
    places = (count - positive)[:, None] + (_QUANTILES * positive[:, None]).astype(np.intp)
    marks = np.take_along_axis(ordered, np.minimum(places, count[:, None] - 1), axis=1)
    knees = marks[:, int(KNEE * len(_QUANTILES))]
    is_long = (
        np.array([log is None for log in logs])
        & (positive >= _FEWEST_POSITIVE)
        & ((ordered < 0).sum(axis=1) <= count / 50)
        & ((np.diff(marks) > 0).sum(axis=1) >= _FEWEST_VALUES)
        & (marks[:, -3] > LONG_TAIL * marks[:, len(_QUANTILES) // 2] * (1 + 1e-9))
    )
    if is_long.any():
        # Groups of equal spread also give a long tail, which a logarithm would squash.
        plain = marks[is_long, 2:-2] / knees[is_long, None]
        stretch = np.log(np.hypot(plain, 1)).mean(axis=1)
        is_long[is_long] = _misfit(np.arcsinh(plain)) + stretch < _misfit(plain)
    return np.where((is_long | np.array(logs, bool)) & (positive > 0), knees, 0)


def _misfit(ordered: np.ndarray) -> np.ndarray:
    """The least negative log-likelihood under one to four bells of equal width, per value."""
    best = np.full(len(ordered), np.inf)
    for count in range(1, 5):
        centres = np.linspace(ordered[:, 0], ordered[:, -1], count, axis=1)
        for _ in range(6):
            nearest = np.abs(ordered[:, :, None] - centres[:, None]).argmin(axis=2)
            members = nearest[:, :, None] == np.arange(count)
            sizes = members.sum(axis=1)
            centres = np.einsum("pn,pnk->pk", ordered, members) / np.maximum(sizes, 1)
        spread = (ordered - np.take_along_axis(centres, nearest, axis=1)).std(axis=1)
        shares = np.take_along_axis(sizes, nearest, axis=1) / ordered.shape[1]
        best = np.minimum(best, np.log(spread + 1e-12) - np.log(shares).mean(axis=1))
    return best


def _standard_scale(ordered: np.ndarray) -> dict[str, np.ndarray]:
    def at(places: np.ndarray) -> np.ndarray:
        return ordered[np.arange(len(ordered)), places]

    count = (~np.isnan(ordered)).sum(axis=1)
    trim = np.where(count >= 10, -(-count // 50), 0)
    trim[at(trim) == at(count - 1 - trim)] = 0
    # The factor is irrational so that no round value lies on a fence, where units would tip it.
    reach = (at(count - 1 - trim) - at(trim)) * math.sqrt(2)
    reach[reach == 0] = 1
    low, high = at(trim) - reach, at(count - 1 - trim) + reach
    is_tame = (ordered > low[:, None]) & (ordered < high[:, None])
    first, tame = is_tame.argmax(axis=1), is_tame.sum(axis=1)
    least, most = at(first), at(first + tame - 1)
    span = np.where(most > least, most - least, 1)
    spread = (ordered / span[:, None]).std(axis=1, where=is_tame) * span
    # Plain standardising would fling the few exceptions to a usual value far away.
    unusual = 1 - (ordered == at(first + tame // 2)[:, None]).sum(axis=1) / tame
    has_more = ((ordered > least[:, None]) & (ordered < most[:, None])).any(axis=1)
    shrink = np.sqrt(np.clip(2 * unusual, 1e-12, 1))
    return {
        "centre": ordered.mean(axis=1, where=is_tame),
        "scale": np.where(has_more, spread / shrink, span / CATEGORY_DISTANCE),
        "fill": (at((count - 1) // 2) + at(count // 2)) / 2,
        "low": low,
        "high": high,
    }
