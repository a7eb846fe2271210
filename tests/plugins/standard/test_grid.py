from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clust import Choice, Float, Int, SearchSpace
from clust_plugins.standard.optimizers.grid import Grid


def candidates(*axes, **options):
    space = SearchSpace({str(at): axis for at, axis in enumerate(axes)})
    populations = Grid(**options).propose(space, np.random.default_rng(0))
    return [tuple(space.decode(point).values()) for points in populations for point in points]


def test_a_small_space_is_covered_whole():
    found = candidates(Choice("a", "b", "c"), Int(2, 7), Float(0, 1), steps=3)
    assert found == list(product("abc", range(2, 8), [0, 0.5, 1]))


@given(st.integers(1, 9), st.integers(1, 300), st.integers(2, 320), st.booleans())
def test_whole_numbers_reach_both_ends_and_never_repeat(low, span, budget, log):
    found = [value for (value,) in candidates(Int(low, low + span, log), budget=budget)]
    assert len(set(found)) == len(found) == min(budget, span + 1)
    assert (found[0], found[-1]) == (low, low + span)


def test_many_axes_stay_within_the_budget():
    found = candidates(*[Float(0, 1)] * 9, budget=100)
    assert 50 < len(set(found)) == len(found) <= 100


def test_k_gets_its_steps_first():
    others = {str(at): Float(0, 1) for at in range(8)}
    space = SearchSpace({**others, "n_clusters": Int(2, 24, log=True)})
    points = np.concatenate(list(Grid().propose(space, np.random.default_rng(0))))
    assert {space.decode(point)["n_clusters"] for point in points} == set(range(2, 25))
    assert len(points) <= 128
