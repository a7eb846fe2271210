"""The `random` optimizer."""

import numpy as np

from clust import Optimizer, Proposals, SearchSpace, option


class RandomSearch(Optimizer):
    """Draws every candidate independently: the baseline that any optimizer has to beat."""

    population: int = option(24, "Candidates in a generation", low=1)
    generations: int = option(6, "Generations", low=1)

    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        for _ in range(self.generations):
            yield rng.random((self.population, len(space)))
