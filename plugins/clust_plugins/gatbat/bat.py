"""The `bat` optimizer."""

from collections.abc import Generator

import numpy as np

from clust import Optimizer, Proposals, SearchSpace, option

#: Proposals that end with the bats' positions and scores, and the best point and its score.
Flight = Generator[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray, float]]

_TOP_FREQUENCY, _TOP_SPEED = 2.0, 0.5
_LOUDNESS_DECAY, _PULSE_GROWTH = 0.9, 0.95
_LEAST_GAIN = 1e-4


class Bat(Optimizer):
    """The bat algorithm (Yang, 2010), with the constants of the GAT-BAT paper.

    Each bat flies towards the best point so far, or tries a small step around it. A generation is
    proposed as a whole, so its candidates share their work and are scored in one pass.

    It departs from the paper's formulas in three places: the bats start evenly spread, the velocity
    points towards the best bat, as the paper's text says, and the local step is scaled by `walk`.
    """

    population: int = option(24, "Bats", low=1, high=10_000)
    generations: int = option(5, "The most generations after the first", low=0)
    patience: int = option(3, "Stop after this many generations without a gain", low=1)
    walk: float = option(0.1, "The local step, as a share of each axis", low=0, high=1)

    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        yield from self.fly(space, rng)

    def fly(self, space: SearchSpace, rng: np.random.Generator) -> Flight:
        count, shape = self.population, (self.population, len(space))
        positions, velocities = _spread_evenly(count, len(space)), rng.uniform(-0.1, 0.1, shape)
        loudness, top_pulse = rng.uniform(0.5, 1, count), rng.random(count)
        pulse = top_pulse.copy()
        scores = np.array((yield positions.copy()), dtype=float)
        best, best_score, stalled = positions[scores.argmax()].copy(), scores.max(), 0
        for generation in range(1, self.generations + 1):
            pull = (best - positions) * rng.uniform(0, _TOP_FREQUENCY, (count, 1))
            velocities = np.clip(velocities + pull, -_TOP_SPEED, _TOP_SPEED)
            nearby = best + self.walk * loudness[:, None] * rng.standard_normal(shape)
            walks = rng.random(count) < pulse
            tried = np.clip(np.where(walks[:, None], nearby, positions + velocities), 0, 1)
            tried_scores = yield tried
            moves = (tried_scores >= scores) & (rng.random(count) < loudness)
            positions[moves], scores[moves] = tried[moves], tried_scores[moves]
            loudness[moves] *= _LOUDNESS_DECAY
            pulse[moves] = top_pulse[moves] * (1 - np.exp(-_PULSE_GROWTH * generation))
            top = tried_scores.max()
            stalled = 0 if top > best_score + _LEAST_GAIN else stalled + 1
            # Scores of partitions have wide plateaus, which only ties can cross.
            if top >= best_score:
                best, best_score = tried[tried_scores.argmax()].copy(), top
            if stalled >= self.patience:
                break
        return positions, scores, best, best_score


def _spread_evenly(count: int, width: int) -> np.ndarray:
    """Roberts' sequence (2018), which leaves no large part of the unit cube empty."""
    ratio = 2.0
    for _ in range(30):
        ratio = (1 + ratio) ** (1 / (width + 1))
    return (0.5 + np.arange(count)[:, None] * ratio ** -np.arange(1.0, width + 1)) % 1
