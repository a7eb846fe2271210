"""Judges clusters' names by a sentence model that has no part in making them."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from clust.jobs.naming import NO_NAME

JUDGE = "sentence-transformers/all-mpnet-base-v2"
#: A pure cluster has so many items, and this share of them from one class.
_FEWEST, _PURE = 3, 0.8


def verdicts(
    labels: np.ndarray, names: Mapping[int, str], truth: np.ndarray, classes: Sequence[str]
) -> list[tuple[str, str, bool]]:
    """For each pure cluster: its class, its name, and whether that is nearest to this class's."""
    pure = {}
    for cluster in np.unique(labels[labels >= 0]).tolist():
        counts = np.bincount(truth[labels == cluster])
        if counts.max() >= max(_FEWEST, _PURE * counts.sum()):
            pure[cluster] = int(counts.argmax())
    given = [names.get(cluster, NO_NAME) for cluster in pure]
    spelt = [re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower() for name in classes]
    vectors = _judge().encode([*spelt, *given], normalize_embeddings=True)
    nearest = (vectors[len(spelt) :] @ vectors[: len(spelt)].T).argmax(axis=1).tolist()
    return [
        (classes[own], name, found == own and not name.startswith(NO_NAME))
        for own, name, found in zip(pure.values(), given, nearest, strict=True)
    ]


def columns(found: Sequence[tuple[str, str, bool]]) -> dict[str, float | int]:
    right = sum(is_right for *_, is_right in found)
    return {"pure": len(found), "named right": right / len(found) if found else float("nan")}


@cache
def _judge() -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(JUDGE, device="cpu")
