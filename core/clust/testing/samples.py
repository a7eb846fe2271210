"""Small inputs of every kind, in three plain groups."""

from typing import Any

import numpy as np

from clust.errors import InputError

K = 3
#: For each item, its group.
GROUPS = np.arange(48) % K
_TOPICS = ("The cat slept for {} hours", "Shares fell by {} percent", "Bake it for {} minutes")


def points() -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.normal(size=(K, 8))[GROUPS] * 6 + rng.normal(size=(len(GROUPS), 8))


def sample(kind: str) -> Any:
    if kind == "images":
        rng = np.random.default_rng(0)
        patterns = rng.integers(200, size=(K, 4, 4, 3)).repeat(4, axis=1).repeat(4, axis=2)
        return (patterns[GROUPS] + rng.integers(40, size=(len(GROUPS), 16, 16, 3))).astype(np.uint8)
    if kind == "vectors":
        return points()
    texts = [_TOPICS[group].format(at) for at, group in enumerate(GROUPS)]
    if kind in ("text", "documents"):
        return texts
    if kind != "table":
        raise InputError(f"There is no sample of {kind}. Give one with --input (data= in Python).")
    import pandas as pd

    return pd.DataFrame(points()[:, :4], columns=list("abcd")).assign(
        colour=np.array(["red", "green", "blue"])[GROUPS],
        text=texts,
    )
