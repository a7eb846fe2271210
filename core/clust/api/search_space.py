"""Search spaces: each searchable option is an axis of the unit cube."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Float:
    """Any number from `low` to `high`; with `log`, each factor gets equal room."""

    low: float
    high: float
    log: bool = False

    def decode(self, position: float) -> float:
        if self.log:
            return self.low * (self.high / self.low) ** position
        return self.low + position * (self.high - self.low)

    def __str__(self) -> str:
        return f"{self.low} to {self.high}{', log scale' * self.log}"


@dataclass(frozen=True)
class Int:
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int
    log: bool = False

    def decode(self, position: float) -> int:
        value = Float(self.low, self.high + 1, self.log).decode(position)
        return min(self.high, math.floor(value))

    def __str__(self) -> str:
        return str(Float(self.low, self.high, self.log))


class Choice:
    """One of a few values. Candidates that land on the same one share their work."""

    def __init__(self, *values: Any) -> None:
        self.values = values

    def decode(self, position: float) -> Any:
        return self.values[Int(0, len(self.values) - 1).decode(position)]

    def __str__(self) -> str:
        return ", ".join(map(str, self.values))


Axis = Float | Int | Choice


@dataclass(frozen=True)
class SearchSpace:
    """Named axes. Optimizers move in the unit cube and never see the decoded values."""

    axes: Mapping[str, Axis]

    def __len__(self) -> int:
        return len(self.axes)

    def decode(self, point: Iterable[float]) -> dict[str, Any]:
        return {
            name: axis.decode(min(1.0, max(0.0, float(position))))
            for (name, axis), position in zip(self.axes.items(), point, strict=True)
        }
