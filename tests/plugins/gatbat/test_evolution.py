from contextlib import suppress

import numpy as np
import pytest

from clust import Context, Float, SearchSpace

SPACE = SearchSpace({str(axis): Float(0, 1) for axis in range(9)})


def search(name, seed, score=None, **options):
    """Every point tried on a sphere, and its score."""
    optimum = np.random.default_rng([1, seed]).uniform(0.2, 0.8, len(SPACE))
    score = score or (lambda points: -((points - optimum) ** 2).sum(axis=1))
    optimizer = Context().build("optimizer", name, **options)
    proposals, tried = optimizer.propose(SPACE, np.random.default_rng(seed)), []
    tried.append(next(proposals))
    with suppress(StopIteration):
        while True:
            tried.append(proposals.send(score(tried[-1])))
    points = np.concatenate(tried)
    return points, score(points)


def test_de_beats_random_search_at_the_same_budget():
    def median_error(name, generations):
        runs = (search(name, seed, population=8, generations=generations) for seed in range(20))
        return np.median([-scores.max() for _, scores in runs])

    assert median_error("de", 30) < 0.05 < median_error("random", 31)


@pytest.mark.parametrize("seed", range(5))
def test_the_chain_starts_as_bat_and_improves_on_it(seed):
    bat_points, bat_scores = search("bat", seed, population=16)
    points, scores = search("bat+de", seed, population=16, de_generations=15)
    np.testing.assert_array_equal(points[: len(bat_points)], bat_points)
    assert len(points) == len(bat_points) + 15 * 16
    assert scores.max() > bat_scores.max()


@pytest.mark.parametrize("name", ["de", "bat+de"])
def test_points_stay_in_the_cube_and_repeat_even_if_candidates_fail(name):
    def score(points):
        return np.where(points[:, 0] < 0.9, -np.inf, points.sum(axis=1))

    points = search(name, 0, score, population=4)[0]
    assert 0 <= points.min() <= points.max() <= 1
    np.testing.assert_array_equal(search(name, 0, score, population=4)[0], points)


def test_without_crossover_a_trial_still_changes_one_axis():
    first, second = np.split(search("de", 0, generations=1, crossover=0)[0], 2)
    assert ((first != second).sum(axis=1) == 1).all()
