"""The rules for metrics."""

import numbers

import numpy as np

from clust.api.context import Context
from clust.api.truth import Truth
from clust.inputs.vectors import Vectors
from clust.testing.rules import Rule, alike, require
from clust.testing.samples import GROUPS, K, points
from clust.testing.subject import Subject
from clust.vectors.distinct import DistinctRows
from clust.vectors.space import Space

_RIGHT = GROUPS.astype(np.int32)
_SHUFFLED = np.random.default_rng(0).permutation(_RIGHT)


def _context() -> Context:
    space, counts = Space.fit(points(), "euclidean"), np.ones(len(GROUPS), int)
    items, rows = Vectors(points()), DistinctRows.each_alone(len(GROUPS))
    return Context(all_items=items, rows=rows, reference_space=space, counts=counts)


def _truth(subject: Subject) -> Truth | None:
    return Truth(GROUPS.copy()) if subject.component.needs_labels else None


def _score(subject: Subject, labels: np.ndarray) -> float:
    score = subject.component.score(labels.copy(), _context(), _truth(subject))
    require(
        isinstance(score, numbers.Real), f"It gave a {type(score).__name__}.", "Return a float."
    )
    return score


def gives_a_number(subject: Subject) -> None:
    """Return a finite float for an ordinary partition. To read truth, set needs_labels = True."""
    require(np.isfinite(_score(subject, _SHUFFLED)), "Its score is NaN or infinite.")


def leaves_its_input_alone(subject: Subject) -> None:
    """The labels and the reference space are shared. Copy them before you change them."""
    labels, context = _SHUFFLED.copy(), _context()
    subject.component.score(labels, context, _truth(subject))
    is_kept = alike(context.reference.vectors, _context().reference.vectors)
    require(is_kept and alike(labels, _SHUFFLED), "It changed its input.")


def repeats_for_a_seed(subject: Subject) -> None:
    """Draw every random number from context.rng()."""
    require(alike(_score(subject, _SHUFFLED), _score(subject, _SHUFFLED)), "Two scores differ.")


def prefers_the_true_groups(subject: Subject) -> None:
    """Set higher_is_better to match the score."""
    right, shuffled = _score(subject, _RIGHT), _score(subject, _SHUFFLED)
    require(
        right > shuffled if subject.component.higher_is_better else right < shuffled,
        f"The true groups score {right:.3g} and shuffled ones {shuffled:.3g}, with "
        f"higher_is_better = {subject.component.higher_is_better}.",
    )


def ignores_the_numbering(subject: Subject) -> None:
    """Use the labels only to tell which items are together."""
    scores = _score(subject, _SHUFFLED), _score(subject, (_SHUFFLED + 1) % K)
    require(alike(*scores, 1e-4), "Renumbering the clusters changes its score.")


def takes_extreme_partitions(subject: Subject) -> None:
    """A search also tries one cluster, and clusters of one item. Return NaN where the score is
    undefined.
    """
    for labels in (np.zeros_like(_RIGHT), np.arange(len(GROUPS), dtype=np.int32)):
        _score(subject, labels)


def scores_a_population_as_its_members(subject: Subject) -> None:
    """Let score_population return what score gives for each row, in order."""
    population = np.array([_RIGHT, _SHUFFLED, _RIGHT % 2])
    together = subject.component.score_population(population, _context(), _truth(subject))
    alone = [_score(subject, labels) for labels in population]
    require(alike(alone, together, 1e-4), "The two methods disagree.")


RULES: list[Rule] = [
    gives_a_number,
    leaves_its_input_alone,
    repeats_for_a_seed,
    prefers_the_true_groups,
    ignores_the_numbering,
    takes_extreme_partitions,
    scores_a_population_as_its_members,
]
