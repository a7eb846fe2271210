"""A rule of the contract, and how its failure is worded."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clust.threads import limit_threads

#: Its name is the rule's, and its docstring the remedy for whatever it does not foresee.
Rule = Callable[[Any], None]

#: Errors that come from one mistake, whichever rule meets them.
_KNOWN_CAUSES = {
    "read-only": "The input is shared with other candidates. Copy it before you change it.",
    "needs_n_clusters is true": "Override the property needs_n_clusters to return True.",
}


class ContractError(AssertionError):
    """A component breaks the contract. The message ends with how to fix it."""


class _BrokenError(Exception):
    pass


def require(holds: object, fault: str, remedy: str = "") -> None:
    if not holds:
        raise _BrokenError(fault, remedy)


def alike(one: Any, other: Any, tolerance: float = 0) -> bool:
    """Whether two results are equal, to within a share of the largest value."""
    one, other = np.asarray(one, float), np.asarray(other, float)
    room = tolerance * np.abs(np.nan_to_num(one)).max(initial=0)
    return one.shape == other.shape and np.allclose(one, other, 0, room, equal_nan=True)


@dataclass(frozen=True)
class Check:
    """One rule for one component or plugin. Call it to run it."""

    owner: str
    rule: Rule
    subject: Any

    def __str__(self) -> str:
        return f"{self.owner}: {self.rule.__name__.replace('_', ' ')}"

    def __call__(self) -> None:
        usual = " ".join((self.rule.__doc__ or "").split())
        try:
            # The samples are too small to gain from threads.
            with limit_threads(1):
                self.rule(self.subject)
        except _BrokenError as broken:
            fault, remedy = broken.args
            raise ContractError(f"{self}. {fault}\nTo fix it: {remedy or usual}") from None
        except Exception as error:
            if _is_slip(error, self.rule):
                usual = "Correct the code that this error names."
            remedy = next((r for cause, r in _KNOWN_CAUSES.items() if cause in str(error)), usual)
            fault = f"{type(error).__name__}: {error}{_place(error, self.subject)}"
            raise ContractError(f"{self}. {fault}\nTo fix it: {remedy}") from error


def _is_slip(error: Exception, rule: Rule) -> bool:
    """Whether it is a plain mistake in the code, to which the rule's remedy does not apply."""
    cause = error.__cause__ or error
    if isinstance(cause, AttributeError):
        # Reading an input that was not asked for, or state that was not saved, does break a rule.
        return cause.obj is not None and rule.__name__ != "survives_saving"
    return isinstance(cause, SyntaxError | NameError)


def _place(error: Exception, subject: Any) -> str:
    """The last line of the component's own package that the error went through."""
    component = vars(subject).get("component") if hasattr(subject, "__dict__") else None
    package = type(component).__module__.partition(".")[0]
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return places[-1] if places else ""
