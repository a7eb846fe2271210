"""`score_population` beside scikit-learn with igraph, and its own formula in torch."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from clust.kernels import knn_graph, score_population
from clust_bench.measure import Measurement
from clust_bench.suites.kernels.bench import Bench, embeddings, require_close

WIDTH, NEIGHBORS = 256, 15
# scikit-learn measures every pair of rows for every partition.
MOST_PAIRS = 2e9


def _libraries(x: np.ndarray, neighbors: np.ndarray, labels: np.ndarray) -> tuple[list, list]:
    import igraph
    from sklearn.metrics import silhouette_score

    starts = np.repeat(np.arange(len(x)), neighbors.shape[1])
    graph = igraph.Graph(len(x), np.column_stack([starts, neighbors.ravel()]))
    return (
        [silhouette_score(x, one, metric="cosine") for one in labels],
        [graph.modularity(one.tolist()) for one in labels],
    )


def _torch(
    x: torch.Tensor, neighbors: torch.Tensor, labels: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """For unit rows and labels without gaps."""
    silhouettes = []
    for own in labels:
        sizes = torch.bincount(own)
        means = x.new_zeros(len(sizes), x.shape[1]).index_add_(0, own, x) / sizes[:, None]
        near = x @ means.T
        inner = (1 - near.gather(1, own[:, None])[:, 0]) * sizes[own] / (sizes[own] - 1)
        outer = 1 - near.scatter_(1, own[:, None], -2).amax(1)
        each = (outer - inner) / torch.maximum(inner, outer)
        silhouettes.append(each.where(sizes[own] > 1, 0).mean())
    return torch.stack(silhouettes), _modularity(neighbors, labels)


def _batched(
    x: torch.Tensor, neighbors: torch.Tensor, labels: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """The same with all clusters in two matrix products, which suits a GPU."""
    counts = labels.amax(1) + 1
    owners, lengths = labels.T + (counts.cumsum(0) - counts), counts.tolist()
    members = x.new_zeros(len(x), sum(lengths)).scatter_(1, owners, 1)
    sizes = members.sum(0)
    near, size = x @ (x.T @ members / sizes), sizes[owners]
    inner = (1 - near.gather(1, owners)) * size / (size - 1)
    others = near.scatter_(1, owners, -2).split(lengths, dim=1)
    outer = 1 - torch.stack([part.amax(1) for part in others], dim=1)
    each = (outer - inner) / torch.maximum(inner, outer)
    return each.where(size > 1, 0).mean(0), _modularity(neighbors, labels)


def _modularity(neighbors: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    rows, k = neighbors.shape
    degrees = k + torch.bincount(neighbors.ravel(), minlength=rows).float()
    small = labels.short().T.contiguous()
    inside = (small[neighbors] == small[:, None]).sum((0, 1)) / neighbors.numel()
    volumes = degrees.new_zeros(labels.shape).scatter_add_(1, labels, degrees.expand(labels.shape))
    return inside - (volumes / degrees.sum()).square().sum(1)


def _case(bench: Bench, rows: int, partitions: int) -> Iterator[Measurement]:
    case = f"score_population {rows:,} x {WIDTH}, {partitions} partitions"
    x = embeddings(rows, WIDTH)
    neighbors = knn_graph(x, NEIGHBORS)[0]
    # Unrelated partitions, which share no cluster: the kernel's worst case.
    random = np.random.default_rng(0)
    counts = np.geomspace(2, 300, partitions).astype(int)
    seeds = [x[random.choice(rows, count, replace=False)] for count in counts]
    labels = np.stack([knn_graph(one, 1, queries=x)[0][:, 0] for one in seeds]).astype(np.int64)
    tensors = [bench.put(array) for array in (x, neighbors, labels)]
    check = partial(require_close, expected=_torch(*tensors))
    floor = rows * counts.sum() * WIDTH / bench.products_per_second
    yield from bench.ours(case, partial(score_population, *tensors), check, floor)
    yield bench.peer(case, "torch, same formula", partial(_torch, *tensors), check)
    if bench.on_gpu:
        yield bench.peer(case, "torch, batched", partial(_batched, *tensors), check)
    elif rows**2 * partitions <= MOST_PAIRS:
        work = partial(_libraries, x, neighbors, labels)
        yield bench.peer(case, "scikit-learn + igraph", work, check, ["igraph"], once=rows > 3000)


def run(bench: Bench) -> Iterator[Measurement]:
    full = [(3000, 8), (3000, 64), (10_000, 8), (100_000, 32)]
    for size in bench.sizes(quick=full[:1], full=full, gpu=full):
        yield from _case(bench, *size)
