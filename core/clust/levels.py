"""Picks the coarser and finer partitions that are worth offering beside the winner."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from clust.kernels import score_population
from clust.partitions import size_ranks
from clust.space import Space
from clust.trials import Trial

_EACH_WAY = 2
#: Levels closer in count than this factor tell the same story.
_APART = 1.3
#: A level needs this share of the winner's silhouette.
_WEAKEST = 0.55


@dataclass(frozen=True, eq=False)
class Level:
    """A partition of the distinct rows, numbered from the largest cluster."""

    labels: np.ndarray
    score: float

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1


def other_levels(
    trials: list[Trial], winner: Trial, space: Space, counts: np.ndarray
) -> list[Level]:
    """The strongest distinct levels on each side of `winner`, coarsest first.

    A fitness may rise steadily towards the winner. The silhouette peaks at each natural level, so
    it chooses among the fittest partitions of each K.
    """
    fittest = {
        trial.n_clusters: trial
        for trial in sorted([*trials, winner], key=lambda t: (t is winner, t.fitness))
        if trial.n_clusters > 1 and math.isfinite(trial.fitness)
    }
    if not fittest.keys() - {winner.n_clusters}:
        return []
    ladder = [fittest[count] for count in sorted(fittest)]
    population = np.array([trial.labels for trial in ladder], dtype=np.int32)
    silhouettes = score_population(space.vectors, space.neighbors(1)[0], population)[0]
    around = np.pad(silhouettes, 1, constant_values=-1)
    is_peak = (silhouettes >= around[:-2]) & (silhouettes >= around[2:])
    least = _WEAKEST * (silhouettes[ladder.index(winner)] if winner in ladder else 0)
    chosen: list[int] = []
    for at in np.lexsort((-silhouettes, ~is_peak)).tolist():
        count, taken = ladder[at].n_clusters, [ladder[other].n_clusters for other in chosen]
        same_side = sum((k > winner.n_clusters) == (count > winner.n_clusters) for k in taken)
        gap = min(abs(math.log(count / k)) for k in (winner.n_clusters, *taken))
        # Where one side shows no peak, its best count stands in.
        has_room = same_side < (_EACH_WAY if is_peak[at] else 1)
        if has_room and gap >= math.log(_APART) and silhouettes[at] > least:
            chosen.append(at)
    return [
        Level(size_ranks(population[at], counts)[population[at]], ladder[at].score)
        for at in sorted(chosen)
    ]
