"""How long work tells the user where it stands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Shows nothing. The command line brings a subclass that draws bars."""

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Open a task of `total` steps; call the yielded function with the steps just done."""
        yield lambda steps: None
