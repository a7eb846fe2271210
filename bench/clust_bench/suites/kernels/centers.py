"""`center_update` beside torch's `index_add_`."""

from collections.abc import Iterator
from functools import partial

import torch

from clust.kernels import center_update
from clust_bench.measure import Measurement
from clust_bench.suites.kernels.bench import Bench, require_close


def _torch(
    x: torch.Tensor, labels: torch.Tensor, centers: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    offsets = centers.index_select(0, labels)
    torch.sub(x, offsets, out=offsets)
    loss = torch.linalg.vector_norm(offsets, dim=1).square_().sum() / (2 * len(x))
    pulls = torch.zeros_like(centers).index_add_(0, labels, offsets)
    counts = torch.bincount(labels, minlength=len(centers))
    return loss, offsets.div_(len(x)), centers.addcdiv(pulls, counts[:, None] + 1, value=0.5)


def run(bench: Bench) -> Iterator[Measurement]:
    short = [(256, 10, 10), (10_000, 64, 100)]
    for rows, width, n_centers in bench.sizes(
        quick=short, full=[*short, (1_000_000, 128, 1000)], gpu=[*short, (1_000_000, 384, 1000)]
    ):
        case = f"center_update {rows:,} x {width}, K {n_centers:,}"
        random = torch.Generator().manual_seed(0)
        x = torch.rand(rows, width, generator=random).to(bench.device)
        labels = torch.randint(n_centers, (rows,), generator=random).to(bench.device)
        arguments = x, labels, x[:n_centers].clone()
        check = partial(require_close, expected=_torch(*arguments))
        floor = 2 * x.nbytes / bench.bytes_per_second if rows > 10_000 else None
        yield from bench.ours(case, partial(center_update, *arguments), check, floor)
        yield bench.peer(case, "torch", partial(_torch, *arguments), check)
