"""The rules for optimizers."""

from collections.abc import Callable, Generator
from contextlib import suppress

import numpy as np

from clust.api.search_space import Axis, Choice, Float, Int, SearchSpace
from clust.testing.rules import Rule, alike, require
from clust.testing.subject import Subject

_AXES: dict[str, Axis] = {"a": Int(2, 40, log=True), "b": Float(0, 1), "c": Choice("x", "y")}
_MOST_CANDIDATES = 100_000


def _near_the_goal(points: np.ndarray) -> np.ndarray:
    return -np.square(points - 0.3).sum(axis=1)


def _search(
    subject: Subject,
    score: Callable[[np.ndarray], np.ndarray] = _near_the_goal,
    *,
    width: int = len(_AXES),
    seed: int = 0,
) -> np.ndarray:
    """Every point that it proposes."""
    space, seen = SearchSpace(dict(list(_AXES.items())[:width])), [np.empty((0, width))]
    proposals = subject.component.replace().propose(space, np.random.default_rng(seed))
    remedy = "Yield arrays of shape (candidates, len(space)), with values from 0 to 1."
    require(isinstance(proposals, Generator), "propose is no generator.", remedy)
    count = 0
    with suppress(StopIteration):
        points = next(proposals)
        while True:
            seen.append(points := np.array(points, float))
            fits = points.ndim == 2 and len(points) and points.shape[1] == width
            require(fits, f"It yielded the shape {points.shape} for {width} axes.", remedy)
            require(not np.isnan(points).any(), "It proposed NaN.")
            require((abs(points - 0.5) <= 0.5).all(), "It left the unit cube.", remedy)
            require(
                (count := count + len(points)) <= _MOST_CANDIDATES,
                f"It is not done after {_MOST_CANDIDATES:,} candidates.",
                "Return from propose once a budget is spent.",
            )
            points = proposals.send(score(points))
    return np.concatenate(seen)


def proposes_points_and_ends(subject: Subject) -> None:
    """Write propose as a loop around scores = yield points, for any number of axes."""
    for width in (1, len(_AXES)):
        require(
            len(_search(subject, width=width)) or not subject.component.searches,
            "It proposed nothing.",
            "Yield at least one population, or set searches = False.",
        )


def repeats_for_a_seed(subject: Subject) -> None:
    """Draw every random number from the rng that propose is given."""
    require(alike(_search(subject), _search(subject)), "Two searches with one seed differ.")


def copes_with_failed_candidates(subject: Subject) -> None:
    """A failed candidate scores -inf, and all may fail. Rank the scores; do not average them."""
    _search(subject, lambda points: np.full(len(points), -np.inf))
    _search(subject, lambda points: np.where(points[:, 0] < 0.5, -np.inf, 1.0))


def seeks_higher_scores(subject: Subject) -> None:
    """Move towards the higher scores: the pipeline flips a metric for which lower is better."""
    if subject.component.searches:
        told, misled = (
            np.mean([_near_the_goal(_search(subject, score, seed=s)).mean() for s in range(5)])
            for score in (_near_the_goal, lambda points: -_near_the_goal(points))
        )
        require(told >= misled - 0.05, "It moves towards the lower scores.")


RULES: list[Rule] = [
    proposes_points_and_ends,
    repeats_for_a_seed,
    copes_with_failed_candidates,
    seeks_higher_scores,
]
