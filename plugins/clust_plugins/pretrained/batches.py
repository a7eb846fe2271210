"""Feeds a GPU with batches while the processor decodes the next one."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import numpy as np

from clust.nn.transformer.gpu_memory import Batches

#: Maps uint8 crops (B, height, width, 3) to float32 vectors (B, width).
Network = Callable[[np.ndarray], np.ndarray]
#: Waits for the vectors of a batch that was started.
Pending = Callable[[], np.ndarray]

BATCH = 256


def run_in_batches(
    start: Callable[[list[np.ndarray]], Pending], pictures: Iterator[np.ndarray]
) -> Iterator[np.ndarray]:
    """Yield the pictures' vectors in order, each the mean of those of its pieces."""
    counts: deque[int] = deque()

    def pieces() -> Iterator[np.ndarray]:
        for picture in pictures:
            counts.append(len(picture))
            yield from picture

    rows = chain.from_iterable(_run(start, pieces()))
    for first in rows:
        yield np.mean([first, *islice(rows, counts.popleft() - 1)], axis=0, keepdims=True)


def _run(
    start: Callable[[list[np.ndarray]], Pending], crops: Iterator[np.ndarray]
) -> Iterator[np.ndarray]:
    """Running out of GPU memory halves the batch."""

    def start_padded(part: Sequence[np.ndarray], size: int) -> tuple[Pending, int]:
        # Kernels are picked by shape. With every batch padded to one size, a picture's vector
        # does not depend on how many came with it.
        return start([*part, *[part[0]] * (size - len(part))]), len(part)

    launch = Batches(start_padded, BATCH)

    def finish() -> Iterator[np.ndarray]:
        return (wait()[:count] for wait, count in running.popleft().result())

    # A thread launches the work, so that this one can keep the decoders busy. Only a batch with two
    # more behind it is waited for, so the GPU's queue does not run dry.
    running: deque[Future[list[tuple[Pending, int]]]] = deque()
    with ThreadPoolExecutor(1) as launcher:
        while batch := list(islice(crops, BATCH)):
            running.append(launcher.submit(launch, batch))
            if len(running) > 2:
                yield from finish()
        while running:
            yield from finish()
