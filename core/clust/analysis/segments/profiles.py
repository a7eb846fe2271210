"""The columns of clusters.csv that describe a table's clusters. All figures count every row."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clust.analysis.segments.conditions import category_text, value_text
from clust.analysis.segments.fields import Field, Sample, as_numbers
from clust.analysis.segments.names import is_no, is_yes
from clust.analysis.segments.rules import RuleFinder

_MOST_CATEGORIES = 12
Columns = dict[str, list[Any]]


def rule_columns(
    frame: pd.DataFrame, fields: Sequence[Field], sample: Sample, clusters: Sequence[np.ndarray]
) -> Columns:
    finder, rows = RuleFinder(fields, sample), []
    for cluster, members in enumerate(clusters):
        if rule := finder.rule(sample.labels == cluster):
            met = np.logical_and.reduce([condition.in_table(frame) for condition in rule])
            hits = int(met[members].sum())
            parts = [f"{condition.field.name} {condition.asks()}" for condition in rule]
            text = " and ".join(f"({p})" if " or " in p and len(parts) > 1 else p for p in parts)
            rows.append(
                (text, round(hits / max(int(met.sum()), 1), 3), round(hits / len(members), 3))
            )
        else:
            rows.append(("", math.nan, math.nan))
    columns = map(list, zip(*rows, strict=True))
    return dict(zip(("rule", "precision", "recall"), columns, strict=True))


def value_columns(
    frame: pd.DataFrame, fields: Sequence[Field], sample: Sample, clusters: Sequence[np.ndarray]
) -> Columns:
    labels = np.empty(len(frame), np.intp)
    for cluster, members in enumerate(clusters):
        labels[members] = cluster
    found: Columns = {}
    for field in fields:
        if field.kind == "categories":
            found.update(_shares(frame[field.name], field, sample, labels))
        else:
            found.update(_centres(as_numbers(frame[field.name]), field, clusters))
    return found


def _centres(
    values: np.ndarray, field: Field, clusters: Sequence[np.ndarray]
) -> Iterator[tuple[str, list[Any]]]:
    known = [own[~np.isnan(own)] for own in (values[members] for members in clusters)]
    medians = [float(np.median(own)) if len(own) else math.nan for own in known]
    if field.kind == "numbers":
        yield f"{field.name} median", medians
        yield f"{field.name} mean", [float(own.mean()) if len(own) else math.nan for own in known]
    else:
        step = 86_400 if field.kind == "dates" and not np.nansum(values % 86_400) else 1
        texts = (value_text(field, m // step * step) if m == m else "" for m in medians)
        yield f"{field.name} median", list(texts)
    if sum(map(len, known)) < len(values):
        shares = (1 - len(own) / len(whole) for own, whole in zip(known, clusters, strict=True))
        yield f"{field.name} = blank", [round(share, 4) for share in shares]


def _shares(
    cells: pd.Series, field: Field, sample: Sample, labels: np.ndarray
) -> Iterator[tuple[str, list[Any]]]:
    """Of many categories, the commonest of each cluster come first. Yes needs no No beside it."""
    pairs = pd.Series(field.values).groupby(sample.labels).value_counts()
    leaders = pairs.groupby(level=0).head(1).index.get_level_values(1)
    kept = np.sort(pd.unique(np.append(leaders, range(len(field.levels))))[:_MOST_CATEGORIES])
    levels = [field.levels[at] for at in kept]
    if len(levels) == 2 and any(map(is_yes, levels)) and any(map(is_no, levels)):
        levels = list(filter(is_yes, levels))
    codes, distinct = pd.factorize(cells)
    sizes = np.bincount(labels)
    for level in levels:
        own = labels[codes == (-1 if pd.isna(level) else distinct.get_loc(level))]
        shares = np.bincount(own, minlength=len(sizes)) / sizes
        yield f"{field.name} = {category_text(level)}", shares.round(4).tolist()
