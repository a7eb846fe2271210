"""Messages and progress bars, on stderr."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import typer

from clust.api.messages import Message
from clust.api.progress import Progress
from clust.escaping import printable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LINES = 10


def harmless(text: str) -> str:
    """One line that a terminal shows as it is, whatever the file names in it."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], printable(text))


def say(message: str) -> None:
    typer.echo(harmless(message), err=True)


def tell(messages: Iterable[Message], about: str = "") -> None:
    for severity, text in messages:
        say(f"{severity.title()}: {about}{text}")


class _Bars(Progress):
    def __init__(self) -> None:
        from rich import console, progress

        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
        )

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        bar = self.bars.add_task(description, total=total)
        try:
            yield lambda steps: self.bars.advance(bar, steps)
        finally:
            self.bars.remove_task(bar)


class _Lines(Progress):
    """For a log file: a line now and then."""

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        done, shown = 0, time.monotonic()

        def advance(steps: int) -> None:
            nonlocal done, shown
            done += steps
            if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
                shown = time.monotonic()
                say(f"{description}: {done:,}" + (f" of {total:,}" if total else ""))

        yield advance


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    progress = _Bars()
    with progress.bars:
        yield progress
