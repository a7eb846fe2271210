"""Lets candidates and components reuse what one of them has derived from the same data."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Sharing:
    """Remembers what has been derived from it."""

    def __init__(self) -> None:
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        """`build()`, run once for all that ask this object for `key`."""
        if key not in self._shared:
            self._shared[key] = build()
        return self._shared[key]
