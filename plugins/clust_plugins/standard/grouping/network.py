"""The small network that tells whether a merge lies within a group. `clust bench fit` makes it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clust.threads import serial_blas

WEIGHTS = Path(__file__).with_name("weights.npz")

#: Each layer's weights, with its bias as the last row.
Layers = list[np.ndarray]


class Weights(NamedTuple):
    layers: Layers
    #: Of the measures of a whole cut.
    of_cuts: np.ndarray

    @classmethod
    def of(cls, arrays: list[np.ndarray]) -> "Weights":
        return cls(arrays[:-1], arrays[-1])


@cache
def shipped() -> Weights:
    with np.load(WEIGHTS) as file:
        return Weights.of(list(file.values()))


def activations(layers: Layers, measures: np.ndarray) -> list[np.ndarray]:
    """Each layer's input, and last the chances (N, 1)."""
    found = [measures]
    for layer in layers[:-1]:
        found.append(np.maximum(found[-1] @ layer[:-1] + layer[-1], 0))
    logits = found[-1] @ layers[-1][:-1] + layers[-1][-1]
    return [*found, 1 / (1 + np.exp(-logits.clip(-20, 20)))]


def chances(layers: Layers, measures: np.ndarray) -> np.ndarray:
    with serial_blas:
        return activations(layers, measures)[-1][:, 0]
