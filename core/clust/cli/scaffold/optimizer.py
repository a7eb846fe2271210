import numpy as np

from clust import Optimizer, Proposals, SearchSpace, option


class Example(Optimizer):
    """Draws each population ever closer around the best candidate so far."""

    population: int = option(12, "Candidates in a generation", low=1)
    generations: int = option(5, "Generations", low=1)

    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        # A candidate is a point in the unit cube, with one axis for each setting.
        points = rng.random((self.population, len(space)))
        best, best_score = points[0], -np.inf
        for generation in range(self.generations):
            scores = yield points  # Higher is better; a failed candidate scores -inf.
            if scores.max() > best_score:
                best, best_score = points[scores.argmax()], scores.max()
            points = rng.normal(best, 0.3 / (generation + 1), points.shape).clip(0, 1)
