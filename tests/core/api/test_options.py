from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from clust import InputError, option
from clust.api.components import Component
from clust.api.options import checked_options, path_options


class Part(Component):
    count: int = option(3, "A count", low=1, high=9)
    rate: float | None = None
    on: bool = True
    mode: Literal["fast", "exact"] = "fast"
    title: str = ""
    folder: Path | None = None
    pair: tuple[int, int] = (1, 2)


@pytest.mark.parametrize(
    ("key", "given", "value"),
    [
        ("count", " 9", 9),
        ("count", np.int64(1), 1),
        ("rate", "1e-3", 0.001),
        ("rate", 2, 2.0),
        ("rate", "None", None),
        ("on", "No", False),
        ("mode", "EXACT", "exact"),
        ("title", "none", "none"),
        ("folder", "none", None),
        ("folder", "~/x", Path.home() / "x"),
        ("folder", Path("x"), Path.cwd() / "x"),
    ],
)
def test_a_value_takes_its_declared_type(key, given, value):
    found = checked_options(Part, "part", {key: given})[key]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("key", "given", "message"),
    [
        ("count", "0", "part.count must be at least 1"),
        ("count", 10, "at most 9"),
        ("count", 2.5, "a whole number"),
        ("count", True, "a whole number"),
        ("rate", "nan", "a number or none"),
        ("mode", "slow", "one of fast, exact"),
        ("folder", "", "a path or none"),
        ("cont", 1, "Did you mean 'count'"),
        ("pair", (1, 2), "part.pair: an option is a bool"),
    ],
)
def test_a_wrong_value_is_refused(key, given, message):
    with pytest.raises(InputError, match=message):
        checked_options(Part, "part", {key: given})


def test_path_options_are_known_by_their_type():
    assert path_options(Part) == ["folder"]


def test_a_component_remembers_which_options_it_was_given():
    assert Part(count=3).replace(on=False).given() == {"count": 3, "on": False}
