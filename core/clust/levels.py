"""Picks the coarser and finer partitions that are worth offering beside the winner."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from clust.partitions import size_ranks
from clust.trials import Trial

_EACH_WAY = 2
#: Levels closer in count than this factor tell the same story.
_APART = 1.4


@dataclass(frozen=True, eq=False)
class Level:
    """A partition of the distinct rows, numbered from the largest cluster."""

    labels: np.ndarray
    score: float

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1


def other_levels(trials: list[Trial], winner: Trial, counts: np.ndarray) -> list[Level]:
    """The strongest distinct levels on each side of `winner`, coarsest first."""
    best: dict[int, Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.fitness):
        if trial.n_clusters > 1 and math.isfinite(trial.fitness):
            best[trial.n_clusters] = trial
    ladder = [best[count] for count in sorted(best)]
    peaks = {
        trial
        for at, trial in enumerate(ladder)
        if all(trial.fitness >= other.fitness for other in ladder[max(0, at - 1) : at + 2])
    }
    chosen = [winner]
    for trial in sorted(ladder, key=lambda trial: (trial not in peaks, -trial.fitness)):
        is_finer = trial.n_clusters > winner.n_clusters
        same_side = sum((c.n_clusters > winner.n_clusters) == is_finer for c in chosen[1:])
        gap = min(abs(math.log(trial.n_clusters / other.n_clusters)) for other in chosen)
        # Where the scores show no peak on one side, the best count there stands in.
        if same_side < (_EACH_WAY if trial in peaks else 1) and gap >= math.log(_APART):
            chosen.append(trial)
    return [
        Level(size_ranks(trial.labels, counts)[trial.labels], trial.score)
        for trial in sorted(chosen[1:], key=lambda trial: trial.n_clusters)
        if trial.labels is not None
    ]
