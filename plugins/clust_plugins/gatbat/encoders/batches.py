"""Feeds a GPU with batches while the processor decodes the next one."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import numpy as np

from clust.errors import InputError

#: Maps uint8 crops (B, height, width, 3) to float32 vectors (B, width).
Network = Callable[[np.ndarray], np.ndarray]

BATCH = 128


def run_in_batches(network: Network, crops: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the crops' vectors in order. Running out of GPU memory halves the batch."""
    from torch import OutOfMemoryError

    size = BATCH

    def run(batch: list[np.ndarray]) -> np.ndarray:
        nonlocal size
        done = []
        while batch:
            part = batch[:size]
            try:
                # Kernels are picked by shape. With every batch padded to one size, a picture's
                # vector does not depend on how many came with it.
                done.append(network(np.stack(part + part[:1] * (size - len(part))))[: len(part)])
                batch = batch[size:]
            except OutOfMemoryError:
                if size == 1:
                    raise gpu_too_small() from None
                size //= 2
        return np.concatenate(done)

    with ThreadPoolExecutor(1) as gpu:
        running: list[Future[np.ndarray]] = []
        while batch := list(islice(crops, BATCH)):
            running.append(gpu.submit(run, batch))
            if len(running) > 1:
                yield running.pop(0).result()
        yield from (future.result() for future in running)


def gpu_too_small() -> InputError:
    return InputError("The GPU has too little free memory for this model. Use --device cpu.")
