"""Labelled vectors of any size, for where no real set is large enough."""

from pathlib import Path

import numpy as np

_FAMILIES, _CLASSES, _DIRECTIONS, _BLOCK = 20, 100, 12, 1 << 16


def write_embeddings(path: Path, rows: int, width: int) -> np.ndarray:
    """Write rows shaped like a model's to an .npy, and return their classes.

    There are 100 classes in 20 families, the largest 20 times the smallest. Each varies along
    directions of its own. A fifth of the rows lean towards a second class, and all have noise.
    """
    random = np.random.default_rng(0)

    def normal(shape: tuple[int, ...]) -> np.ndarray:
        return random.standard_normal(shape, np.float32)

    families = normal((_FAMILIES, width))[random.integers(_FAMILIES, size=_CLASSES)]
    centers = 0.5 * families + 0.5 * normal((_CLASSES, width))
    directions = 0.17 * normal((_CLASSES, _DIRECTIONS, width))
    shares = np.geomspace(20, 1, _CLASSES)
    classes = random.choice(_CLASSES, rows, p=shares / shares.sum())
    x = np.lib.format.open_memmap(path, "w+", np.float32, (rows, width))
    for start in range(0, rows, _BLOCK):
        own = classes[start : start + _BLOCK]
        lean = (random.random(len(own)) < 0.2) * random.uniform(0, 0.5, len(own))
        block = centers[own] + lean[:, None] * (centers[random.permutation(own)] - centers[own])
        for label in range(_CLASSES):
            members = np.flatnonzero(own == label)
            block[members] += normal((len(members), _DIRECTIONS)) @ directions[label]
        x[start : start + _BLOCK] = block + 0.5 * normal(block.shape)
    x.flush()
    return classes
