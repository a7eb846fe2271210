"""The network: a CNN makes tokens, scheduling shifts them, and aggregation pools them."""

import math

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from clust.nn.seeding import dropout

TOKEN_WIDTH, _HIDDEN = 64, 64
#: Pooling a shorter side could leave one token, whose maximum is its mean.
_SHORTEST_POOLED = 7


class Mlp(nn.Module):
    def __init__(self, inputs: int, outputs: int, rate: float = 0.0) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, _HIDDEN), nn.Linear(_HIDDEN, outputs)
        self.rate = rate

    def forward(self, values: Tensor, noise: Generator | None = None) -> Tensor:
        return self.last(dropout(self.first(values).relu(), self.rate, noise))


class Tokenizer(nn.Module):
    """Rows (B, 1, d) or pictures (B, C, H, W) to tokens (B, T, 64)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        convolution = nn.Conv1d if len(shape) == 2 else nn.Conv2d
        self.blocks = nn.ModuleList(
            convolution(inputs, outputs, 3, padding=1)
            for inputs, outputs in ((shape[0], 32), (32, TOKEN_WIDTH))
        )

    def forward(self, values: Tensor) -> Tensor:
        pool = functional.avg_pool1d if values.ndim == 3 else functional.avg_pool2d
        for block in self.blocks:
            values = block(values).relu()
            sides = values.shape[2:]
            if min(sides) >= _SHORTEST_POOLED:
                padding = [zeros for side in reversed(sides) for zeros in (0, side % 2)]
                values = pool(functional.pad(values, padding) if any(padding) else values, 2)
        return values.flatten(2).transpose(1, 2)


def weighted_centers(tokens: Tensor, centers: Tensor) -> Tensor:
    """For each token, the mean of ``cos(center, token) * center``, as one linear map."""
    mix = functional.normalize(centers).T @ centers / len(centers)
    return functional.normalize(tokens, dim=-1) @ mix


class Scheduler(nn.Module):
    def __init__(self, n_centers: int, rate: float) -> None:
        super().__init__()
        self.centers = nn.Parameter(torch.zeros(n_centers, TOKEN_WIDTH))
        self.mlp = Mlp(TOKEN_WIDTH, TOKEN_WIDTH, rate)

    def forward(self, tokens: Tensor, noise: Generator | None = None) -> Tensor:
        return tokens + self.mlp(weighted_centers(tokens, self.centers), noise)


class Aggregator(nn.Module):
    """Fuses the tokens' maximum, the "high frequency", with their mean, the "low"."""

    def __init__(self, width: int, rate: float, mean_branch: bool) -> None:
        super().__init__()
        self.high = Mlp(TOKEN_WIDTH, TOKEN_WIDTH, rate)
        self.low = nn.Linear(TOKEN_WIDTH, TOKEN_WIDTH) if mean_branch else None
        self.fuse = Mlp(TOKEN_WIDTH * (1 + mean_branch), width, rate)

    def forward(self, tokens: Tensor, noise: Generator | None = None) -> Tensor:
        peaks = tokens.amax(dim=1)
        branches = [peaks + self.high(peaks, noise)]
        if self.low is not None:
            branches.append(self.low(tokens.mean(dim=1)).relu())
        return self.fuse(torch.cat(branches, dim=1), noise)


class Flattener(nn.Linear):
    """Stands in for aggregation in the ablations."""

    def forward(self, tokens: Tensor, noise: Generator | None = None) -> Tensor:
        return super().forward(tokens.flatten(1))


class Network(nn.Module):
    """`shape` is that of one item, channels first. Dropout acts only when given `noise`."""

    def __init__(
        self, shape: tuple[int, ...], width: int, n_centers: int, rate: float, ablation: str
    ) -> None:
        super().__init__()
        self.tokenizer = Tokenizer(shape)
        is_scheduled = ablation not in ("no_scheduling", "cnn_only")
        self.scheduler = Scheduler(n_centers, rate) if is_scheduled else None
        self.aggregator: nn.Module
        if ablation in ("no_aggregation", "cnn_only"):
            self.aggregator = Flattener(self.tokenizer(torch.zeros(1, *shape)).numel(), width)
        else:
            self.aggregator = Aggregator(width, rate, ablation != "no_mean_branch")
        self.decoder = Mlp(width, math.prod(shape))

    def forward(self, values: Tensor, noise: Generator | None = None) -> Tensor:
        return self.embed(self.tokenizer(values), noise)

    def embed(self, tokens: Tensor, noise: Generator | None = None) -> Tensor:
        if self.scheduler is not None:
            tokens = self.scheduler(tokens, noise)
        return self.aggregator(tokens, noise)
