from contextlib import suppress

import numpy as np

from clust import Context, Float, SearchSpace

SPACE = SearchSpace({str(axis): Float(0, 1) for axis in range(9)})


def flight(name, seed, score=None, **options):
    """Each generation's points, and their squared errors on a sphere."""
    goal = np.random.default_rng(1000 + seed).uniform(0.2, 0.8, 9)
    proposals = (
        Context().build("optimizer", name, **options).propose(SPACE, np.random.default_rng(seed))
    )
    generations = [next(proposals)]
    with suppress(StopIteration):
        while True:
            errors = np.sum((generations[-1] - goal) ** 2, axis=1)
            generations.append(proposals.send(-errors if score is None else errors * 0 + score))
    return np.array(generations), np.sum((np.array(generations) - goal) ** 2, axis=2)


def test_bats_beat_random_search_on_a_sphere():
    def median(name, **options):
        return np.median(
            [flight(name, seed, population=8, **options)[1].min() for seed in range(20)]
        )

    assert median("bat", generations=30, patience=99) < 0.05 < median("random", generations=31)


def test_whole_populations_stay_in_the_cube_and_repeat():
    points = flight("bat", 0, population=5, generations=7, patience=99)[0]
    assert points.shape == (8, 5, 9)
    assert 0 <= points.min() < points.max() <= 1
    assert (points == flight("bat", 0, population=5, generations=7, patience=99)[0]).all()


def test_bats_fly_towards_the_best():
    (first, second), errors = flight("bat", 0, population=400, generations=1, walk=0)
    best = first[errors[0].argmin()]
    flew = (second != best).any(axis=1)
    assert np.mean(np.sum((second - first) * (best - first), axis=1)[flew] > 0) > 0.95


def test_they_stop_when_nothing_improves_even_if_all_fail():
    for score in (1.0, -np.inf):
        assert len(flight("bat", 0, score, generations=30, patience=3)[0]) == 4


def test_the_best_point_wanders_on_a_plateau():
    points = flight("bat", 0, 1.0, population=8, generations=30, patience=99)[0]
    # The first best point is the centre, and a local step is under 0.1 an axis.
    assert np.abs(points[-5:] - 0.5).mean() > 0.2
