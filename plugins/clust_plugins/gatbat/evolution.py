"""The `de` and `bat+de` optimizers."""

import numpy as np

from clust import Optimizer, Proposals, SearchSpace, option
from clust_plugins.gatbat.bat import Bat

_CROSSOVER_HELP = "The chance that an axis comes from the mutant"


class De(Optimizer):
    """Differential evolution, best/1/bin (Storn and Price, 1997), a generation at a time."""

    population: int = option(24, "Members", low=4, high=10_000)
    generations: int = option(5, "Generations after the first", low=0)
    crossover: float = option(0.7, _CROSSOVER_HELP, low=0, high=1)

    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        # A Latin hypercube: each axis gets one member in each of its strata.
        strata = rng.random((self.population, len(space))).argsort(axis=0)
        members = (strata + rng.random(strata.shape)) / self.population
        scores = np.array((yield members.copy()), dtype=float)
        yield from evolve(members, scores, self.generations, self.crossover, rng)


class BatThenDe(Bat):
    """The bat algorithm, then differential evolution from its last population.

    The best point so far takes the place of the worst bat.
    """

    population: int = option(24, "Bats, and then members", low=4, high=10_000)
    de_generations: int = option(5, "Generations of differential evolution", low=0)
    crossover: float = option(0.7, _CROSSOVER_HELP, low=0, high=1)

    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        members, scores, best, best_score = yield from self.fly(space, rng)
        worst = scores.argmin()
        members[worst], scores[worst] = best, best_score
        yield from evolve(members, scores, self.de_generations, self.crossover, rng)


def evolve(
    members: np.ndarray,
    scores: np.ndarray,
    generations: int,
    crossover: float,
    rng: np.random.Generator,
) -> Proposals:
    count, width = members.shape
    own = np.arange(count)
    for _ in range(generations):
        # Two different steps round the ring pick two others.
        first, second = rng.integers(1, count, count), rng.integers(1, count - 1, count)
        second += second >= first
        difference = members[(own + first) % count] - members[(own + second) % count]
        mutants = members[scores.argmax()] + rng.uniform(0.5, 1) * difference
        crossed = rng.random(members.shape) < crossover
        crossed[own, rng.integers(width, size=count)] = True
        tried = np.clip(np.where(crossed, mutants, members), 0, 1)
        tried_scores = yield tried
        moves = tried_scores >= scores
        members[moves], scores[moves] = tried[moves], tried_scores[moves]
