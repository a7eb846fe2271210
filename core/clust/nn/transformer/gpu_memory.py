"""Meets a GPU that is short of memory with smaller batches, or else with a message."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from clust.errors import InputError
from clust.kernels.device import first_line, is_gpu_failure, is_out_of_memory

T = TypeVar("T")
R = TypeVar("R")


class GpuTooSmallError(InputError):
    def __init__(self, *_: object) -> None:
        super().__init__("The GPU has too little free memory for this model. Use --device cpu.")


@contextmanager
def needing_gpu_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise GpuTooSmallError from None
        # On a card that others have filled, cuBLAS or cuDNN may fail to start, under any name.
        if is_gpu_failure(error):
            raise InputError(f"The GPU failed ({first_line(error)}). Use --device cpu.") from None
        raise


class Batches(Generic[T, R]):
    """Calls `work(part, size)` on parts of at most `size` items, which halves until they fit."""

    def __init__(self, work: Callable[[Sequence[T], int], R], size: int) -> None:
        self._work, self._size = work, size

    def __call__(self, items: Sequence[T]) -> list[R]:
        results = []
        while items:
            try:
                with needing_gpu_memory():
                    results.append(self._work(items[: self._size], self._size))
                items = items[self._size :]
            except GpuTooSmallError:
                if self._size == 1:
                    raise
                self._size //= 2
        return results
