"""Whether the clusters are real, and how far another run would agree with them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from clust.algorithms.levels import Splits
from clust.hierarchy import Branches, Hierarchy
from clust.linalg import map_rows

Verdict = Literal["clear", "weak", "none"]

#: Clear borders cut at most this share of the edges that a cut through the clusters would.
_CLEAR_POROSITY, _CLEAR_STABILITY = 0.35, 0.7
#: What a cluster's stability loses by the edges that leave it, and by other trees that lack it.
#: `clust bench stability` checks them.
_BY_LEAK, _BY_DISSENT = 0.7, 1.6
_WORDS = {
    "clear": "The groups are clear: few items lie between them.",
    "weak": "The groups are weak: they run into each other, so other borders would do as well.",
    "none": "The items show no groups, so these clusters only divide them.",
}


@dataclass(frozen=True, eq=False)
class Appraisal:
    verdict: Verdict
    #: The ARI to expect between this partition and another run's on like data.
    stability: float
    #: The same for each cluster.
    of_clusters: np.ndarray

    @property
    def trust(self) -> np.ndarray:
        """For each cluster, the most confidence that an item of it can have."""
        if len(self.of_clusters) == 1 or self.verdict == "clear":
            return np.ones(len(self.of_clusters), np.float32)
        most = 0.8 if self.verdict == "weak" else 0.4
        return most * np.sqrt(np.nan_to_num(self.of_clusters, nan=1), dtype=np.float32)


def in_words(verdict: Verdict | None, stability: float) -> str:
    """Empty for a guided run, or one of format 1."""
    if verdict is None or verdict == "none" or math.isnan(stability):
        return _WORDS.get(verdict or "", "")
    again = "Even so, another" if verdict == "weak" and stability > 0.8 else "Another"
    return f"{_WORDS[verdict]} {again} run on like data would agree to about {stability:.2f} of 1."


def appraise(
    labels: np.ndarray, hierarchy: Hierarchy, splits: Splits | None, is_cloud: bool
) -> Appraisal:
    """`labels` are a level of `hierarchy`. `is_cloud` says that the data has no groups at all."""
    n_clusters = int(labels.max()) + 1
    if n_clusters == 1 or splits is None:
        stability = 1.0 if n_clusters == 1 else math.nan
        return Appraisal("none" if is_cloud else "weak", stability, np.full(n_clusters, stability))
    own = np.zeros(len(hierarchy.leaf_sizes), np.int64)
    own[hierarchy.leaf_of_row] = labels
    # The edges of one or two rows have to leave.
    leaks = splits.leaks(own) * (np.bincount(labels) > 2)
    loss = _BY_LEAK * leaks + _BY_DISSENT * (1 - _best_matches(own, hierarchy))
    of_clusters = np.clip(1 - loss, 0, 1)
    pairs = np.bincount(labels) ** 2.0
    stability = float(np.sum(pairs * of_clusters) / pairs.sum())
    # Clean borders at the top must not hide later ones that cut through groups.
    porosity = max(splits.porosity(n_clusters, past) for past in (0, (n_clusters - 1) // 2))
    is_clear = porosity < _CLEAR_POROSITY and stability > _CLEAR_STABILITY
    return Appraisal(
        "none" if is_cloud else "clear" if is_clear else "weak", stability, of_clusters
    )


def _best_matches(of_leaves: np.ndarray, hierarchy: Hierarchy) -> np.ndarray:
    """For each cluster, its mean F score, less chance, with the closest branch of each rival."""
    shares = hierarchy.leaf_sizes / len(hierarchy.leaf_of_row)
    sizes = np.bincount(of_leaves, shares)
    if hierarchy.rivals is None:
        return np.full(len(sizes), math.nan)

    def matches(tree: Branches) -> np.ndarray:
        theirs = tree.sums(shares)[:, None]

        def best(clusters: np.ndarray) -> np.ndarray:
            both = tree.sums((of_leaves[:, None] == clusters) * shares[:, None])
            chance = theirs * sizes[clusters]
            return ((both - chance) / ((theirs + sizes[clusters]) / 2 - chance)).max(axis=0)

        return map_rows(best, np.arange(len(sizes)), 128)

    return np.mean([matches(Branches(merges)) for merges in hierarchy.rivals], axis=0)
