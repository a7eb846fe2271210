"""For the report: the few columns that set each cluster furthest from the whole table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clust.analysis.segments.conditions import category_text, value_text
from clust.analysis.segments.fields import Field, Sample, fields_of
from clust.escaping import printable

_TRAITS, _WEAKEST, _MOST_CATEGORIES = 4, 0.15, 100
_MARKS = (0.01, 0.25, 0.5, 0.75, 0.99)
Trait = dict[str, Any]
#: For each cluster, a strength from 0 (like the whole) to 1; and how to describe one cluster.
_Contrast = tuple[np.ndarray, Callable[[int], Trait]]


def traits(frame: pd.DataFrame, clusters: Sequence[np.ndarray]) -> list[list[Trait]]:
    """Each has a column, a sense, the cluster's value, the overall one, and a bar from 0 to 1."""
    sample = Sample.of(clusters)
    fields = fields_of(frame, clusters, sample, ())
    contrasts = [(_shares if field.levels else _ranks)(field, sample) for field in fields]
    strengths = np.array([strength for strength, _ in contrasts]).reshape(-1, len(clusters))
    return [
        [
            {"column": printable(fields[at].name), **contrasts[at][1](cluster)}
            for at in np.argsort(-own, kind="stable")[:_TRAITS]
            if own[at] >= _WEAKEST
        ]
        for cluster, own in enumerate(strengths.T)
    ]


def _ranks(field: Field, sample: Sample) -> _Contrast:
    """By rank, so that neither units nor a wild value decide."""
    count, known = sample.labels.max() + 1, ~np.isnan(field.values)
    values, labels, weights = field.values[known], sample.labels[known], sample.weights[known]
    distinct, codes = np.unique(values, return_inverse=True)
    upto = np.cumsum(shares := np.bincount(codes, weights) / weights.sum())
    sums = np.bincount(labels, 2 * (upto - shares / 2)[codes] - 1, count)
    lean = sums / np.maximum(np.bincount(labels, minlength=count), 1)
    low, lower, median, upper, high = distinct[np.searchsorted(upto, _MARKS)]

    def between(*ends: float) -> str:
        ends = tuple(float(f"{end:.6g}") if abs(end) < 1e5 else round(end) for end in ends)
        return " to ".join(dict.fromkeys(value_text(field, end) for end in ends))

    def describe(cluster: int) -> Trait:
        middle = np.quantile(values[labels == cluster], [0.25, 0.75], method="inverted_cdf")
        bar = np.clip((np.append(middle, median) - low) / (high - low or 1), 0, 1)
        return {
            "sense": "higher" if lean[cluster] > 0 else "lower",
            "value": between(*middle),
            "overall": between(lower, upper),
            "bar": bar.round(3).tolist(),
        }

    return np.abs(lean), describe


def _shares(field: Field, sample: Sample) -> _Contrast:
    common = min(len(field.levels), _MOST_CATEGORIES)
    counts = np.zeros((sample.labels.max() + 1, common + 1))
    np.add.at(counts, (sample.labels, np.minimum(field.values, common)), sample.weights)
    within = counts[:, :-1] / counts.sum(axis=1, keepdims=True)
    overall = counts[:, :-1].sum(axis=0) / counts.sum()

    def describe(cluster: int) -> Trait:
        at = (within[cluster] - overall).argmax()
        return {
            "sense": printable(category_text(field.levels[at]))[:60],
            "value": f"{within[cluster, at]:.0%}",
            "overall": f"{overall[at]:.0%}",
            "bar": [0, round(within[cluster, at], 3), round(overall[at], 3)],
        }

    return (within - overall).max(axis=1), describe
