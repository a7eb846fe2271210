"""What a job tells its user, on the command line, in Python and in the report alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Message(NamedTuple):
    #: A note says what was done, and a warning casts doubt on the result.
    severity: Literal["note", "warning"]
    text: str


@dataclass(frozen=True, eq=False)
class Journal:
    """The only way out of a component, besides its result. No component reads it."""

    messages: list[Message] = field(default_factory=list)
    #: The components that were built by name, as their settings have then had a say.
    built: set[str] = field(default_factory=set)

    def add(self, messages: Iterable[Message], built: Iterable[str] = ()) -> None:
        self.messages[:] = dict.fromkeys([*self.messages, *map(Message._make, messages)])
        self.built.update(built)


def skip_messages(skipped: Sequence[tuple[str, str]], most: int | None = None) -> list[Message]:
    # A bare row number would read as a count.
    texts = [f"Skipped {'item ' * item.isdecimal()}{item}: {why}." for item, why in skipped[:most]]
    if rest := len(skipped) - len(texts):
        texts.append(f"Skipped {rest:,} more, listed in run.json (in Python, skipped_).")
    return [Message("warning", text) for text in texts]
