"""How far the items lie from their cluster's mean, in the units of the input."""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from clust import Context, Images, PopulationMetric, Truth
from clust.linalg import row_lengths
from clust.partitions import membership


class _Scatter(PopulationMetric):
    """It falls as K grows, so it compares partitions with one K and cannot choose K.

    A table counts with the columns that `table` would use, and a picture with its `pixels`.
    """

    higher_is_better = False
    _power: ClassVar[int]

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        if context.items is None:
            return np.full(len(population), math.nan)
        rows = context.reference.shared("raw rows", lambda: _raw_rows(context))
        counts = np.ones(len(rows)) if context.counts is None else context.counts
        weighted, totals = rows * counts[:, None], []
        for labels in population:
            means = membership(labels).T @ weighted / np.bincount(labels, counts).clip(1)[:, None]
            totals.append(np.sum(counts * row_lengths(rows - means[labels]) ** self._power))
        return np.array(totals)


class Sse(_Scatter):
    """The summed squared distance to the cluster's mean, on the raw input. Lower is better."""

    _power = 2


class SumDistance(_Scatter):
    """The summed distance to the cluster's mean, on the raw input. Lower is better."""

    _power = 1


def _raw_rows(context: Context) -> np.ndarray:
    name = "pixels" if isinstance(context.items, Images) else "columns"
    encoder = context.registry.build("encoder", name)
    quiet = dataclasses.replace(context, notes=[])
    return encoder.fit_transform(context.items, quiet).astype(np.float64)
