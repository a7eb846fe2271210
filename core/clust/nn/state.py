"""A network's weights and results as NumPy arrays, which is how a run saves them."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


def to_arrays(module: nn.Module) -> dict[str, np.ndarray]:
    """Copies of the parameters and buffers."""
    return {name: value.numpy(force=True).copy() for name, value in module.state_dict().items()}


def from_arrays(module: M, arrays: Mapping[str, np.ndarray]) -> M:
    """`module` with the state that `to_arrays` gave, set to evaluate."""
    module.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})
    return module.eval()


@torch.no_grad()
def in_batches(work: Callable[[Tensor], Tensor], rows: Tensor, size: int = 256) -> Tensor:
    """`work` on `size` rows at a time, without gradients, joined as float32."""
    return torch.cat([work(batch).float() for batch in rows.split(size)])
