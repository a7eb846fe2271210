"""The failures that a user can put right."""

import warnings
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the input or the options. The command line prints it and exits with 2."""


class ClustWarning(UserWarning):
    """The result stands, but deserves a second look."""


class ClustNote(UserWarning):
    """What was done with the input, such as the columns that were left out."""


class UnreadableItemError(Exception):
    """One item cannot be read, and is skipped. The message is the reason."""


def listed(names: Sequence[str], most: int = 12) -> str:
    """For a message: the first few, and how many more there are."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest match and the valid choices."""
    choices = sorted(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listing = f"Choose from: {listed(choices, 60)}." if choices else "There are none."
    return InputError(f"Unknown {what} {name!r}.{hint} {listing}")


def tell(messages: Sequence[tuple[str, str]], depth: int = 3) -> None:
    """Show messages to a Python user: the notes as one `ClustNote`, and each warning alone."""
    if notes := [text for severity, text in messages if severity == "note"]:
        warnings.warn("\n".join(notes), ClustNote, stacklevel=depth)
    for severity, text in messages:
        if severity == "warning":
            warnings.warn(text, ClustWarning, stacklevel=depth)
