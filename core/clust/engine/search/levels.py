"""Picks the coarser and finer partitions that are worth offering beside the winner."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from clust.engine.search.trials import Trial
from clust.kernels import score_population
from clust.partitions import size_ranks
from clust.vectors.space import Space

#: Levels closer in count than this factor tell the same story.
_APART = 1.3
#: A level needs this share of the winner's silhouette.
_WEAKEST = 0.35


@dataclass(frozen=True, eq=False)
class Level:
    """A partition of the distinct rows."""

    labels: np.ndarray
    score: float

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def by_size(self, counts: np.ndarray) -> Level:
        """Numbered from the largest cluster."""
        return Level(size_ranks(self.labels, counts)[self.labels], self.score)


def other_levels(trials: list[Trial], winner: Trial, space: Space) -> list[Level]:
    """The strongest distinct levels on each side of `winner`, coarsest first.

    Among the fittest partitions of each K, each side offers two: its best, and the one at its
    highest peak of the silhouette, as a fitness may rise steadily past a natural level.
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
    sizes, fitness = np.array(sorted(fittest)), np.array([trial.fitness for trial in ladder])
    is_open, chosen = (silhouettes > least) & _apart(sizes, winner.n_clusters), []
    for side in (sizes < winner.n_clusters, sizes > winner.n_clusters):
        for allowed, merit in ((is_peak, silhouettes), (True, fitness)):
            if len(candidates := np.flatnonzero(side & is_open & allowed)):
                chosen.append(candidates[merit[candidates].argmax()])
                is_open &= _apart(sizes, sizes[chosen[-1]])
    return [Level(population[at], ladder[at].score) for at in sorted(chosen)]


def _apart(counts: np.ndarray, count: int) -> np.ndarray:
    return np.abs(np.log(counts / count)) >= math.log(_APART)
