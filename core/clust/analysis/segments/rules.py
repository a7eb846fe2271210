"""Finds a short rule that tells one group of rows from the rest: that of the highest F1 score."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from clust.analysis.segments.conditions import Condition, round_bounds
from clust.analysis.segments.fields import Field, Sample

MOST_CONDITIONS, _MOST_LISTED = 3, 5
#: In F1: what a further condition or bound must gain, and what a round bound may lose.
_GAIN, _ROUNDING = 0.02, 0.005
#: In such gains: the cost of a further category, and of a range that wraps around.
_CATEGORY_COST, _WRAP_COST = 0.25, 5
#: A rule must close this share of the gap between "every row" and a perfect one.
_WEAKEST = 0.2
#: For each column. One more holds the blank numbers, or the rare categories.
_BINS = 32


class RuleFinder:
    """Works on counts by bin, so that all columns are tried at once."""

    def __init__(self, fields: Sequence[Field], sample: Sample) -> None:
        self._fields, self._weights = fields, sample.weights
        self._is_category = np.array([field.kind == "categories" for field in fields])
        self._edges = [_edges(field) for field in fields]
        bins = [_bins(field, edges) for field, edges in zip(fields, self._edges, strict=True)]
        self._bins = np.transpose(bins) + np.arange(len(fields)) * (_BINS + 1)
        self._totals = self._counts(np.ones(len(sample.rows), bool))
        used = [
            min(len(f.levels) or len(e), _BINS) for f, e in zip(fields, self._edges, strict=True)
        ]
        self._costs = np.array([_costs(*pair) for pair in zip(fields, used, strict=True)])

    def rule(self, inside: np.ndarray) -> list[Condition]:
        """Adds the best condition, fits the earlier ones to it, and goes on while that pays."""
        size = self._weights @ inside
        base = score = 2 * size / (size + self._weights.sum())
        rule: dict[int, Condition] = {}
        gain = _gain(inside)
        while len(rule) < min(MOST_CONDITIONS, len(self._fields)) and score < 1 - gain:
            others = np.setdiff1d(np.arange(len(self._fields)), [*rule])
            at, found = self._best(inside, [*rule.values()], others)
            longer = rule | {at: found}
            for at in rule:
                rest = [other for key, other in longer.items() if key != at]
                longer[at] = self._best(inside, rest, np.array([at]))[1]
            if (better := self._score(inside, self._met([*longer.values()]))) < score + gain:
                break
            rule, score = longer, better
        if score <= base + _WEAKEST * (1 - base):
            return []
        conditions = self.pruned([*rule.values()], inside, gain / 2)
        for at, condition in enumerate(conditions):
            met = self._met(conditions[:at] + conditions[at + 1 :])
            conditions[at] = self._rounded(condition, inside, met)
        return sorted(conditions, key=lambda condition: not condition.levels)

    def pruned(self, rule: list[Condition], inside: np.ndarray, loss: float) -> list[Condition]:
        """Without its weakest conditions, as long as that loses less than `loss` in all."""
        least = self._score(inside, self._met(rule)) - loss
        while len(rule) > 1:
            shorter = [rule[:at] + rule[at + 1 :] for at in range(len(rule))]
            scores = [self._score(inside, self._met(each)) for each in shorter]
            if max(scores) <= least:
                break
            rule = shorter[int(np.argmax(scores))]
        return rule

    def runner_up(self, inside: np.ndarray, first: Condition) -> Condition | None:
        """One that tells the group nearly as well, and reads as another fact."""
        own, everyone = first.in_sample(), self._met([])
        words = {*first.field.words.split()}
        spoken = ({*field.words.split()} for field in self._fields)
        others = np.flatnonzero([not (words <= other or other <= words) for other in spoken])
        for _ in range(min(len(others), 8)):
            at, found = self._best(inside, [], others)
            if self._score(inside, met := found.in_sample()) < 0.75 * self._score(inside, own):
                return None
            if not (found.levels and np.array_equal(met, own)):
                is_telling = self._weights @ (met & ~inside) < self._weights @ ~inside / 2
                return self._rounded(found, inside, everyone) if is_telling else None
            others = others[others != at]
        return None

    def _met(self, conditions: Sequence[Condition]) -> np.ndarray:
        everyone = np.ones(len(self._weights), bool)
        return np.logical_and.reduce([everyone, *(c.in_sample() for c in conditions)])

    def _score(self, inside: np.ndarray, met: np.ndarray) -> float:
        weights = self._weights
        return float(2 * (weights @ (met & inside)) / (weights @ met + weights @ inside))

    def _counts(self, rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        bins = self._bins[rows] if columns is None else self._bins[:, columns][rows]
        weights = self._weights[rows].repeat(bins.shape[1])
        counts = np.bincount(bins.ravel(), weights, len(self._fields) * (_BINS + 1))
        return counts.reshape(-1, _BINS + 1)

    def _best(
        self, inside: np.ndarray, given: Sequence[Condition], columns: np.ndarray
    ) -> tuple[int, Condition]:
        """The best condition on one of `columns`, beside those `given`."""
        met, few = self._met(given), columns if len(columns) == 1 else None
        hits = self._counts(met & inside, few)[columns]
        totals = (self._counts(met, few) if given else self._totals)[columns]
        # The best set of categories is a run of them, once they are in order of purity.
        purity = (hits / np.maximum(totals, 1e-9))[:, :_BINS] - (totals[:, :_BINS] == 0)
        order = np.argsort(-purity * self._is_category[columns, None], kind="stable")
        spans = [_spans(np.take_along_axis(c, order, axis=1)) for c in (hits, totals)]
        costs = self._costs[columns] * _gain(inside)
        scores = 2 * spans[0] / (spans[1] + self._weights @ inside) - costs
        place, first, last = map(int, np.unravel_index(scores.round(9).argmax(), scores.shape))
        field, edges = self._fields[at := int(columns[place])], self._edges[at]
        if field.kind == "categories":
            asked = sorted(order[place, : last + 1].tolist())
            rest = sorted({*range(len(field.levels))} - {*asked})
            is_negated = 0 < len(rest) < len(asked)
            return at, Condition(field, levels=rest if is_negated else asked, is_negated=is_negated)
        low = edges[first] if first else -math.inf
        high = field.values[field.values < edges[last + 1]].max() if last + 1 < len(edges) else None
        return at, Condition(field, low, math.inf if high is None else high)

    def _rounded(self, condition: Condition, inside: np.ndarray, met: np.ndarray) -> Condition:
        """With each bound first at its best value, then at the roundest that is nearly as good."""
        if condition.levels:
            return condition
        field, size = condition.field, self._weights @ inside
        rows = np.flatnonzero(met & ~np.isnan(field.values))
        rows = rows[np.argsort(field.values[rows])]
        values, own = field.values[rows], field.values[rows[inside[rows]]]
        upto = np.zeros((2, len(rows) + 1))
        upto[:, 1:] = np.cumsum([self._weights[rows] * inside[rows], self._weights[rows]], axis=1)
        ends, wraps = [condition.low, condition.high], condition.low > condition.high

        def scores(side: int, bounds: np.ndarray) -> np.ndarray:
            low, high = (bounds, [ends[1]]) if side == 0 else ([ends[0]], bounds)
            found = upto[:, values.searchsorted(high, "right")] - upto[:, values.searchsorted(low)]
            hits, total = found + wraps * upto[:, -1:]
            return np.where(np.greater(low, high) == wraps, 2 * hits / (total.clip(0) + size), 0)

        for side in np.flatnonzero(np.isfinite(ends)).tolist():
            near = np.append(own, ends[side])
            best = float(near[(found := scores(side, near)).argmax()])
            options = np.array([*round_bounds(field, best, side == 1), best])
            ends[side] = float(options[(scores(side, options) >= found.max() - _ROUNDING).argmax()])
        condition = Condition(field, ends[0], ends[1])
        passing = field.values[condition.in_sample()]
        if field.kind == "numbers" and len(passing) > 2 and not np.ptp(passing):
            return Condition(field, passing[0], passing[0])
        return condition


def _gain(inside: np.ndarray) -> float:
    """In a small group, one row is not worth more words."""
    return min(max(_GAIN, 1 / np.count_nonzero(inside)), 0.1)


def _edges(field: Field) -> np.ndarray:
    """The least value of each bin."""
    if field.kind == "categories":
        return np.empty(0)
    ordered = np.sort(field.values[~np.isnan(field.values)])
    if len(distinct := np.unique(ordered)) <= _BINS:
        return distinct
    marks = ordered[np.arange(_BINS - 1) * len(ordered) // (_BINS - 1)]
    # The least value, often a crowded 0, gets a bin of its own.
    return np.union1d(marks, distinct[1])


def _bins(field: Field, edges: np.ndarray) -> np.ndarray:
    if field.kind == "categories":
        return np.minimum(field.values, _BINS)
    found = np.searchsorted(edges, field.values, "right") - 1
    return np.where(np.isnan(field.values), _BINS, found)


def _spans(counts: np.ndarray) -> np.ndarray:
    """[column, first, last]: the sum over these bins, which wrap around if `first` is the later."""
    upto = counts.cumsum(axis=1)
    wraps = np.tri(_BINS, k=-1) * upto[:, -1, None, None]
    return upto[:, None, :] - (upto - counts)[:, :, None] + wraps


def _costs(field: Field, used: int) -> np.ndarray:
    """[first, last]: how much harder than the simplest such a condition is to read."""
    first, last = np.ogrid[:_BINS, :_BINS]
    if field.kind == "categories":
        listed = np.minimum(last + 1, len(field.levels) - last - 1)
        is_fit = (first == 0) & (last < used) & (listed > 0) & (listed <= _MOST_LISTED)
        return np.where(is_fit, (listed - 1) * _CATEGORY_COST, np.inf)
    costs = np.where(first > last, _WRAP_COST, (first > 0) & (last < used - 1))
    is_all = (first == last + 1) | ((first == 0) & (last == used - 1))
    return np.where((first < used) & (last < used) & ~is_all, costs, np.inf)
