"""How far the items lie from their cluster's mean, in the units of the input."""

import math
from typing import ClassVar

import numpy as np

from clust import Context, Images, PopulationMetric, Truth
from clust.linalg import row_lengths
from clust.partitions import membership


class _Scatter(PopulationMetric):
    """It falls as K grows, so it compares partitions with one K and cannot choose K: as the
    fitness with K open, it always runs to the top bound.

    A table counts with the columns that `table` would use, and a picture with its `pixels`.
    """

    higher_is_better = False
    _power: ClassVar[int]

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        if context.all_items is None:
            context.warn("sse and sum-dist are NaN: a saved run does not keep the raw input.")
            return np.full(len(population), math.nan)
        rows, totals = context.reference.shared("raw rows", lambda: _raw_rows(context)), []
        for of_row in population:
            labels = of_row[context.row_of_item]
            means = membership(labels).T @ rows / np.bincount(labels).clip(1)[:, None]
            totals.append(np.sum(row_lengths(rows - means[labels]) ** self._power))
        return np.array(totals)


class Sse(_Scatter):
    """The summed squared distance to the cluster's mean, on the raw input. Lower is better.

    Give -k with it as the fitness: with K open, it always runs to the top bound.
    """

    _power = 2


class SumDistance(_Scatter):
    """The summed distance to the cluster's mean, on the raw input. Lower is better.

    Give -k with it as the fitness: with K open, it always runs to the top bound.
    """

    _power = 1


def _raw_rows(context: Context) -> np.ndarray:
    name = "pixels" if isinstance(context.all_items, Images) else "columns"
    encoder = context.registry.load("encoder", name)()
    return encoder.fit_transform(context.all_items, context.aside()).astype(np.float64)
