"""For a table: the columns that set each cluster apart, and the cells of some rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from clust.escaping import printable
from clust.linalg import spaced_rows
from clust.report.highlights import MOST_CARDS, members

_TRAITS, _WEAKEST, _CAPTIONS = 4, 0.15, 3
_MARKS = (0.01, 0.25, 0.5, 0.75, 0.99)
_COLUMNS_SHOWN, _CELLS_SHOWN, _LONGEST_TEXT = 10, 30_000, 60
#: Past this many cells, each cluster is judged by an even sample of its rows.
_CELLS_READ, _FEWEST_ROWS = 3_000_000, 50


@dataclass(frozen=True)
class _Column:
    #: For each cluster, from 0 (like the rest of the table) to 1.
    strength: np.ndarray
    describe: Callable[[int], dict[str, Any]]


def table_content(
    frame: pd.DataFrame, clusters: np.ndarray, featured: list[int], shown: np.ndarray
) -> dict[str, Any]:
    """Each cluster's traits; the most telling columns, which caption a row, and their cells."""
    groups = members(clusters, np.arange(len(frame)))[:MOST_CARDS]
    if frame.size > _CELLS_READ:
        most = max(_FEWEST_ROWS, _CELLS_READ // frame.shape[1] // len(groups))
        groups = [spaced_rows(rows, most) for rows in groups]
    sizes = np.bincount(clusters)[: len(groups)]
    sample = frame.iloc[np.concatenate(groups)]
    labels = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    weights = (sizes / np.bincount(labels))[labels]
    columns = [_column(cells, labels, weights) for _, cells in sample.items()]
    names = [_text(name) for name in frame]
    strength = np.array([column.strength for column in columns])
    traits = [
        [
            {"column": names[at], **columns[at].describe(cluster)}
            for at in np.argsort(-strength[:, cluster], kind="stable")[:_TRAITS]
            if strength[at, cluster] >= _WEAKEST
        ]
        for cluster in range(len(groups))
    ]
    # The first column is often what people know a row by.
    telling = np.argsort(-(strength @ sizes), kind="stable").tolist()
    captions = list(dict.fromkeys([*_naming_columns(frame)[:1], *telling]))[:_CAPTIONS]
    chosen = sorted(list(dict.fromkeys([0, *captions, *telling]))[:_COLUMNS_SHOWN])
    most_rows = _CELLS_SHOWN // len(chosen)
    rows = shown.tolist() if len(shown) <= most_rows else featured[:most_rows]
    cells = frame.iloc[rows, chosen].itertuples(index=False, name=None)
    by_item = {row: list(map(_text, values)) for row, values in zip(rows, cells, strict=True)}
    return {
        "traits": traits,
        "columns": [names[at] for at in chosen],
        "captions": [chosen.index(at) for at in captions],
        "cells": by_item,
    }


def _naming_columns(frame: pd.DataFrame) -> list[int]:
    """Those that tell rows apart: text, and then a first column of whole numbers."""
    sample = frame.iloc[spaced_rows(np.arange(len(frame)), 200)]
    found = [at for at, kind in enumerate(sample.dtypes) if kind.kind == "O"]
    first = sample.iloc[:, 0]
    if first.dtype.kind in "iuf" and (first % 1 == 0).all():
        found.append(0)
    return [at for at in found if sample.iloc[:, at].nunique() > 0.9 * len(sample)]


def _column(cells: pd.Series, labels: np.ndarray, weights: np.ndarray) -> _Column:
    if cells.dtype.kind == "M":
        seconds = (cells - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        return _numbers(seconds, labels, weights, lambda s: pd.Timestamp(int(s), unit="s"))
    if cells.dtype.kind in "iuf":
        return _numbers(cells.to_numpy(np.float64, na_value=np.nan), labels, weights, float)
    return _categories(cells, labels, weights)


def _numbers(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray, restore: Callable[[float], Any]
) -> _Column:
    """By rank, so that neither units nor a wild value decide."""
    count, known = labels[-1] + 1, np.isfinite(values)
    values, labels, weights = values[known], labels[known], weights[known]
    distinct, codes = np.unique(values, return_inverse=True)
    shares = np.bincount(codes, weights) / (weights.sum() or 1)
    upto = np.cumsum(shares)
    lean = 2 * (upto - shares / 2)[codes] - 1
    lean = np.bincount(labels, lean, count) / np.maximum(np.bincount(labels, None, count), 1)
    if len(values) >= 30 and len(distinct) == len(values) == np.ptp(distinct) + 1:
        lean[:] = 0  # It only counts the rows.

    def between(*ends: float) -> str:
        return " to ".join(dict.fromkeys(_text(restore(end)) for end in ends))

    def describe(cluster: int) -> dict[str, Any]:
        own = values[slice(*np.searchsorted(labels, [cluster, cluster + 1]))]
        middle = np.quantile(own, [0.25, 0.75], method="inverted_cdf")
        low, lower, median, upper, high = distinct[np.searchsorted(upto, _MARKS)]
        span = np.clip((np.append(middle, median) / 2 - low / 2) / (high / 2 - low / 2 or 1), 0, 1)
        return {
            "sense": "higher" if lean[cluster] > 0 else "lower",
            "value": between(*middle),
            "overall": between(lower, upper),
            "bar": span.round(3).tolist(),
        }

    return _Column(np.abs(lean), describe)


def _categories(cells: pd.Series, labels: np.ndarray, weights: np.ndarray) -> _Column:
    codes, levels = pd.factorize(cells, use_na_sentinel=False)
    totals = np.bincount(codes, weights)
    # Names and notes never repeat enough to describe a cluster.
    common = np.argsort(-totals, kind="stable")[:100]
    common = common[np.bincount(codes)[common] > 1]
    places = np.full(len(levels), len(common))
    places[common] = np.arange(len(common))
    counts = np.zeros((labels[-1] + 1, len(common) + 1))
    np.add.at(counts, (labels, places[codes]), 1)
    within = counts[:, :-1] / counts.sum(axis=1, keepdims=True)
    overall = totals[common] / totals.sum()

    def describe(cluster: int) -> dict[str, Any]:
        at = (within[cluster] - overall).argmax()
        return {
            "sense": _text(levels[common[at]]) or "blank",
            "value": f"{within[cluster, at]:.0%}",
            "overall": f"{overall[at]:.0%}",
            "bar": [0, round(within[cluster, at], 3), round(overall[at], 3)],
        }

    return _Column((within - overall).max(axis=1, initial=0), describe)


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e5 <= abs(cell) < 1e15 else f"{cell:.6g}"
    text = printable(str(cell)).removesuffix(" 00:00:00")
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}\u2026"
