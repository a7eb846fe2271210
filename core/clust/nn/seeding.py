"""Random numbers for torch that leave its global generators alone."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

T = TypeVar("T")

_DRAWING = {"kaiming_uniform_", "uniform_", "normal_", "rand", "randn", "randint", "randperm"}


def torch_generator(*seeds: int, device: str = "cpu") -> torch.Generator:
    """A generator of its own for each sequence of `seeds`."""
    seed = np.random.default_rng([len(seeds), *seeds]).integers(2**63)
    return torch.Generator(device).manual_seed(int(seed))


class _DrawFrom(TorchFunctionMode):
    def __init__(self, generator: torch.Generator) -> None:
        self._generator = generator

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", None) in _DRAWING and kwargs.get("generator") is None:
            kwargs = {**kwargs, "generator": self._generator}
        return func(*args, **kwargs)


def seeded(build: Callable[[], T], seed: int = 0) -> T:
    """Call `build`, with torch's layers, `torch.nn.init` and ``torch.rand*`` drawing from `seed`.

    Examples
    --------
    >>> first, second = (seeded(lambda: torch.nn.Linear(2, 2), 7) for _ in range(2))
    >>> torch.equal(first.weight, second.weight)
    True
    """
    with _DrawFrom(torch_generator(seed)):
        return build()


def dropout(values: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
    """Dropout that draws from `generator`. Without one, as in evaluation, nothing is dropped."""
    if generator is None or not rate:
        return values
    kept = torch.rand(values.shape, generator=generator, device=values.device) >= rate
    return values * kept / (1 - rate)
