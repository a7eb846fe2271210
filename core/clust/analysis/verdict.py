"""Whether the clusters are real, and how far another run would agree with them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from clust.algorithms.levels import Splits
from clust.hierarchy import Hierarchy

Verdict = Literal["clear", "weak", "none"]

#: Clear borders cut at most this share of the edges that a cut through the clusters would.
_CLEAR_POROSITY, _CLEAR_STABILITY = 0.35, 0.6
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
    """Empty for a run of format 1."""
    if verdict is None or verdict == "none" or math.isnan(stability):
        return _WORDS.get(verdict or "", "")
    return f"{_WORDS[verdict]} Another run on like data would agree to about {stability:.2f} of 1."


def appraise(
    labels: np.ndarray, hierarchy: Hierarchy, splits: Splits | None, is_cloud: bool
) -> Appraisal:
    """`labels` are a level of `hierarchy`. `is_cloud` says that the data has no groups at all."""
    n_clusters = int(labels.max()) + 1
    if n_clusters == 1 or splits is None:
        return Appraisal("none" if is_cloud else "weak", 1.0, np.ones(n_clusters))
    of_clusters = _agreement(labels, hierarchy)
    pairs = np.bincount(labels) ** 2.0
    stability = float(np.sum(pairs * of_clusters) / pairs.sum())
    is_clear = splits.porosity(n_clusters) < _CLEAR_POROSITY and stability > _CLEAR_STABILITY
    return Appraisal(
        "none" if is_cloud else "clear" if is_clear else "weak", stability, of_clusters
    )


def _agreement(labels: np.ndarray, hierarchy: Hierarchy) -> np.ndarray:
    """For each cluster, its share of the ARI with the rival trees' cuts into as many."""
    n_clusters, sizes = int(labels.max()) + 1, hierarchy.leaf_sizes
    leaves = np.flatnonzero(sizes)
    own, shares = np.empty(len(sizes), np.int64), sizes[leaves] / len(labels)
    own[hierarchy.leaf_of_row] = labels
    own, found = own[leaves], []
    for merges in () if hierarchy.rivals is None else hierarchy.rivals:
        other = replace(hierarchy, leaf_of_row=leaves, merges=merges).cut(n_clusters)
        cells, of_leaf = np.unique(own * n_clusters + other, return_inverse=True)
        ours, theirs = np.bincount(own, shares)[own], np.bincount(other, shares)[other]
        both = np.bincount(of_leaf, shares, len(cells))[of_leaf]
        chance = ours * np.sum(shares * theirs)
        kept, room = (np.bincount(own, shares * (v - chance)) for v in (both, (ours + theirs) / 2))
        found.append(kept / np.maximum(room, 1e-12))
    return np.mean(found, axis=0).clip(0, 1) if found else np.full(n_clusters, math.nan)
