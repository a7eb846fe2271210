"""Meets a GPU that is short of memory with smaller batches, or else with a message."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from clust.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

#: torch raises `OutOfMemoryError` only from its own allocator. On a card that others have filled,
#: the driver, cuBLAS or cuDNN fails first, with a plain `RuntimeError`.
_SIGNS = (
    "out of memory",
    "STATUS_ALLOC_FAILED",
    "ALLOCATION_FAILED",
    "CUBLAS_STATUS_NOT_INITIALIZED",
    "CUDNN_STATUS_NOT_INITIALIZED",
)


class GpuTooSmallError(InputError):
    def __init__(self, *_: object) -> None:
        super().__init__("The GPU has too little free memory for this model. Use --device cpu.")


@contextmanager
def needing_gpu_memory() -> Iterator[None]:
    from torch import OutOfMemoryError

    try:
        yield
    except RuntimeError as error:
        if isinstance(error, OutOfMemoryError) or any(sign in str(error) for sign in _SIGNS):
            raise GpuTooSmallError from None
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
