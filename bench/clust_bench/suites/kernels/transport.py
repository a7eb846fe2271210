"""`sinkhorn` beside SwAV's loop in torch, and POT."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from clust.kernels import sinkhorn
from clust_bench.measure import Measurement
from clust_bench.suites.kernels.bench import Bench, require_close

EPSILON = 0.05


def _in_place(scores: torch.Tensor, n_iters: int) -> torch.Tensor:
    codes = (scores / EPSILON).exp_()
    for _ in range(n_iters):
        codes /= codes.sum(0)
        codes /= codes.sum(1, keepdim=True)
    return codes


def _by_factors(scores: torch.Tensor, n_iters: int) -> torch.Tensor:
    kernel = (scores / EPSILON).exp_()
    rows = scores.new_ones(len(scores))
    for _ in range(n_iters):
        columns = len(scores) / scores.shape[1] / (rows @ kernel)
        rows = 1 / (kernel @ columns)
    return kernel.mul_(columns).mul_(rows[:, None])


def _pot(costs: np.ndarray, n_iters: int) -> np.ndarray:
    import ot

    rows, columns = costs.shape
    masses = np.ones(rows, np.float32), np.full(columns, rows / columns, np.float32)
    with warnings.catch_warnings(action="ignore"):
        return ot.sinkhorn(*masses, costs, EPSILON, numItermax=n_iters, stopThr=0, warn=False)


def _case(bench: Bench, rows: int, columns: int, n_iters: int) -> Iterator[Measurement]:
    case = f"sinkhorn {rows:,} x {columns:,}, {n_iters} iterations"
    array = np.random.default_rng(0).standard_normal((rows, columns), np.float32) / 11
    scores = bench.put(array)
    expected = _by_factors(scores.double(), n_iters)

    def check(codes: object) -> None:
        require_close([codes], [expected])

    floor = (n_iters + 2) * array.nbytes / bench.bytes_per_second if rows > 256 else None
    yield from bench.ours(case, partial(sinkhorn, scores, n_iters=n_iters), check, floor)
    peers: dict[str, Callable] = {"torch, in place": _in_place, "torch, factors": _by_factors}
    for name, peer in peers.items():
        yield bench.peer(case, name, partial(peer, scores, n_iters), check)
        if bench.on_gpu:
            compiled = partial(torch.compile(peer, dynamic=False), scores, n_iters)
            name = name.replace("torch", "torch.compile")
            yield bench.peer(case, name, compiled, check, ["triton"])
    if not bench.on_gpu:
        yield bench.peer(case, "POT", partial(_pot, -array, n_iters), check, ["ot"])


def run(bench: Bench) -> Iterator[Measurement]:
    short = [(256, 1000, 3), (4096, 3000, 3)]
    for size in bench.sizes(
        quick=short[:1],
        full=[*short, (320, 900, 3), (100_000, 100, 50)],
        gpu=[*short, (1_000_000, 100, 50)],
    ):
        yield from _case(bench, *size)
