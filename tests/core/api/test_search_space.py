import numpy as np
import pytest

from clust import Choice, Float, Int, SearchSpace

SPACE = SearchSpace(
    {
        "a": Int(5, 50),
        "b": Int(16, 768, log=True),
        "c": Float(1e-5, 1e-1, log=True),
        "d": Choice("x", "y"),
    }
)


def test_the_cubes_corners_are_the_bounds():
    assert SPACE.decode([0] * 4) == {"a": 5, "b": 16, "c": 1e-5, "d": "x"}
    assert SPACE.decode([1] * 4) == {"a": 50, "b": 768, "c": pytest.approx(0.1), "d": "y"}
    assert SPACE.decode([-3, 7, 0.5, 0.49]) == {
        "a": 5,
        "b": 768,
        "c": pytest.approx(1e-3),
        "d": "x",
    }


def test_whole_numbers_get_equal_room():
    values = [Int(2, 5).decode(position) for position in (np.arange(400) + 0.5) / 400]
    assert np.bincount(values).tolist() == [0, 0, 100, 100, 100, 100]
