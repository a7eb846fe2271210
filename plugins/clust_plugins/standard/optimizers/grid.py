"""The `grid` optimizer."""

import math
from itertools import islice, product

import numpy as np

from clust import Axis, Choice, Float, Optimizer, Proposals, SearchSpace, option

_POPULATION = 32


class Grid(Optimizer):
    """Tries every combination of evenly spaced values, as finely as the budget allows.

    K gets its values first. An axis that the budget leaves one value gets its middle.
    """

    budget: int = option(128, "The most candidates", low=1, high=1_000_000)
    steps: int = option(5, "The most values of an option that is no whole number", low=1)

    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        axes = list(space.axes.values())
        finest, counts = [self._finest(axis) for axis in axes], [1] * len(axes)
        if "n_clusters" in space.axes:
            at = list(space.axes).index("n_clusters")
            counts[at] = min(finest[at], self.budget)
        while growing := [
            at
            for at, count in enumerate(counts)
            if count < finest[at] and math.prod(counts) // count * (count + 1) <= self.budget
        ]:
            counts[min(growing, key=counts.__getitem__)] += 1
        points = product(*map(_positions, axes, counts))
        while population := list(islice(points, _POPULATION)):
            yield np.array(population)

    def _finest(self, axis: Axis) -> int:
        if isinstance(axis, Float):
            return self.steps
        return len(axis.values) if isinstance(axis, Choice) else axis.high - axis.low + 1


def _positions(axis: Axis, count: int) -> np.ndarray:
    """`count` places on the unit interval that decode to different values."""
    if count == 1:
        return np.array([0.5])
    even = np.linspace(0, 1, count)
    if isinstance(axis, Float | Choice) or not axis.log:
        return even
    # The low end of a log scale has too few whole numbers, so push repeats upwards.
    steps = np.arange(count)
    values = np.maximum.accumulate([axis.decode(at) for at in even] - steps) + steps
    return np.log((values + 0.5) / axis.low) / math.log((axis.high + 1) / axis.low)
