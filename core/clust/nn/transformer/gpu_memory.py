"""Meets a GPU that is short of memory with smaller batches."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from clust.kernels.device import is_out_of_memory

T = TypeVar("T")
R = TypeVar("R")


class Batches(Generic[T, R]):
    """Calls `work(part, size)` on parts of at most `size` items, which halves until they fit."""

    def __init__(self, work: Callable[[Sequence[T], int], R], size: int) -> None:
        self._work, self._size = work, size

    def __call__(self, items: Sequence[T]) -> list[R]:
        results = []
        while items:
            try:
                results.append(self._work(items[: self._size], self._size))
                items = items[self._size :]
            except RuntimeError as error:
                if self._size == 1 or not is_out_of_memory(error):
                    raise
                self._size //= 2
        return results
