"""What becomes coordinates as a whole: a vector, counts, a place, a circle or a text."""

from __future__ import annotations

import math

import numpy as np

from clust.algorithms.counts import log_shares, usual_total
from clust.linalg import principal_axes, spaced_rows, unit_rows
from clust_plugins.standard.encoders.tables.column import Rule, rounded

#: The variance along the main direction of a vector or of counts, where a number has 1.
VECTOR_VARIANCE = 4.0
#: Shorter lists are coordinates, such as a colour, whose length matters.
SHORTEST_VECTOR = 8


def learn_whole(rule: Rule, values: np.ndarray) -> Rule:
    """`values` (N, d) are those of the distinct rows, in an order that their content decides."""
    if rule["form"] == "counts":
        rule = rule | {"total": usual_total(values)}
    points = _points(rule, values)
    points = points[~np.isnan(points).any(axis=1)]
    centre = points.mean(axis=0) if len(points) else np.zeros(points.shape[1])
    points -= centre
    if len(points) < 2 or not points.any():
        spread = 1.0
    elif rule["form"] in ("place", "circle"):
        # As much as the two numbers, or the one, that it stands for.
        spread = math.sqrt(points.var(axis=0).sum() / values.shape[1])
    else:
        rows = spaced_rows(points, 2000).astype(np.float32)
        along = np.einsum("nd,d->n", rows, principal_axes(rows, 1)[:, 0])
        spread = float(f"{along.std() / math.sqrt(VECTOR_VARIANCE):.4g}")
    return rule | {"centre": centre, "scale": spread or 1.0}


def encode_whole(rule: Rule, values: np.ndarray) -> np.ndarray:
    """A row with a gap sits at the average."""
    points = (_points(rule, values) - rule["centre"]) / rule["scale"] * rule.get("weight", 1)
    return rounded(np.nan_to_num(points, copy=False))


def _points(rule: Rule, values: np.ndarray) -> np.ndarray:
    if rule["form"] == "circle":
        angle = values[:, 0] % rule["period"] * (math.tau / rule["period"])
        return np.column_stack([np.cos(angle), np.sin(angle)])
    if rule["form"] == "place":
        latitude, longitude = np.radians(values.T)
        ring = np.cos(latitude)
        height = np.where(np.isnan(longitude), np.nan, np.sin(latitude))
        return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), height])
    if rule["form"] == "counts":
        return log_shares(values, rule["total"])
    is_blank = np.isnan(values).all(axis=1, keepdims=True)
    return np.where(is_blank, np.nan, unit_rows(np.nan_to_num(values).astype(np.float64)))
