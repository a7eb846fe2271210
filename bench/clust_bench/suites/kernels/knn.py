"""`knn_graph`, exact and approximate, beside faiss, scikit-learn, torch, pynndescent and EVoC."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from clust.kernels import knn_graph
from clust.threads import map_ordered, serial_blas
from clust_bench.measure import Measurement, Quality, isolated, measure, require
from clust_bench.suites.kernels.bench import Bench, Check, embeddings, host

EXACT_RECALL, APPROXIMATE_RECALL = 0.999, 0.95
SAMPLE = 500


def _recall_check(x: np.ndarray, k: int, least: float) -> Check:
    """Against float64 on a sample. A peer's row may list itself too."""
    rows = np.linspace(0, len(x) - 1, SAMPLE).astype(int)
    precise = x.astype(np.float64)

    def nearest(asked: np.ndarray) -> np.ndarray:
        near = precise[asked] @ precise.T
        near[np.arange(len(asked)), asked] = -2
        return np.argpartition(near, -k, axis=1)[:, -k:].copy()

    with serial_blas:  # BLAS's own threads would spin on, and take cores from the first contender.
        truth = np.concatenate(list(map_ordered(nearest, np.array_split(rows, 10))))

    def check(indices: Any) -> Quality:
        recall = (host(indices)[rows, None] == truth[:, :, None]).any(axis=2).mean()
        require(recall >= least, f"recall {recall:.4f} is below {least}")
        return {"recall": float(recall)}

    return check


def _torch(x: torch.Tensor, k: int) -> torch.Tensor:
    block = 1024 if x.is_cpu else 2**31 // len(x) // 256 * 256
    return torch.cat([(part @ x.T).topk(k + 1).indices for part in x.split(block)])


def _scikit_learn(x: np.ndarray, k: int) -> np.ndarray:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, algorithm="brute").fit(x).kneighbors()[1]


def _faiss(x: np.ndarray, k: int) -> np.ndarray:
    import faiss

    return faiss.knn(x, x, k + 1, faiss.METRIC_INNER_PRODUCT)[1]


def _hnsw(x: np.ndarray, k: int, effort: int) -> np.ndarray:
    import faiss

    index = faiss.IndexHNSWFlat(x.shape[1], 16, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction, index.hnsw.efSearch = 2 * effort, effort
    index.add(x)
    return index.search(x, k + 1)[1]


def _pynndescent(x: np.ndarray, k: int, effort: int) -> np.ndarray:
    from pynndescent import NNDescent

    return NNDescent(x, "dot", n_neighbors=effort, random_state=0).neighbor_graph[0][:, : k + 1]


def _evoc(x: np.ndarray, k: int, effort: int) -> np.ndarray:
    from evoc.knn_graph import knn_graph as evoc_graph

    return evoc_graph(x, n_neighbors=effort, random_state=0)[0][:, : k + 1]


def _exact_peer(case: str, name: str, peer: Callable, rows: int, width: int, k: int) -> Measurement:
    x = embeddings(rows, width)
    check = _recall_check(x, k, EXACT_RECALL)
    needs = [name] if name == "faiss" else []

    def warm(count: int) -> np.ndarray:
        return peer(x[:count], k)

    if not (
        loaded := measure(
            case, name, partial(warm, 500), lambda _: None, peer=True, needs=needs, budget=0
        )
    ).seconds:
        return loaded
    return measure(case, name, partial(warm, rows), check, peer=True, budget=0.25 * (rows <= 2000))


def _exact(bench: Bench, rows: int, width: int, k: int) -> Iterator[Measurement]:
    case = f"knn_graph exact {rows:,} x {width:,}, k {k}"
    array = embeddings(rows, width)
    x, check = bench.put(array), _recall_check(array, k, EXACT_RECALL)
    floor = rows**2 / 2 * width / bench.products_per_second
    yield from bench.ours(
        case, lambda backend: knn_graph(x, k, exact=True, backend=backend)[0], check, floor
    )
    if bench.on_gpu:
        loose = _recall_check(array, k, APPROXIMATE_RECALL)
        yield bench.peer(case, "torch, float16", lambda: _torch(x.half(), k), loose)
        return
    yield bench.peer(case, "torch", partial(_torch, x, k), check, once=rows > 2000)
    yield _exact_peer(case, "scikit-learn", _scikit_learn, rows, width, k)
    # faiss brings an OpenMP runtime of its own.
    yield isolated(_exact_peer, case, "faiss", _faiss, rows, width, k)


def _approximate_peer(
    case: str, name: str, peer: Callable, rows: int, width: int, k: int
) -> Measurement:
    """The peer at the least effort that reaches the recall, after it has compiled."""
    x = embeddings(rows, width)
    check, needs = _recall_check(x, k, APPROXIMATE_RECALL), [name.split()[0].lower()]
    result = measure(
        case,
        name,
        partial(peer, x[:5000], k, k + 1),
        lambda _: None,
        peer=True,
        needs=needs,
        budget=0,
    )
    for effort in () if result.missing else (k + 1, 3 * k // 2 + 1, 2 * k + 1, 3 * k + 1):
        result = measure(case, name, partial(peer, x, k, effort), check, peer=True, budget=0)
        if not result.wrong:
            break
    return result


def _approximate(bench: Bench, rows: int, width: int, k: int) -> Iterator[Measurement]:
    case = f"knn_graph approximate {rows:,} x {width}, k {k}"
    x = embeddings(rows, width)
    check = _recall_check(x, k, APPROXIMATE_RECALL)
    yield from bench.ours(
        case, lambda backend: knn_graph(x, k, exact=False, backend=backend)[0], check, None
    )
    for name, peer in {"faiss HNSW": _hnsw, "EVoC": _evoc, "pynndescent": _pynndescent}.items():
        yield isolated(_approximate_peer, case, name, peer, rows, width, k)


def run(bench: Bench) -> Iterator[Measurement]:
    short = [(2000, 16, 10), (2000, 384, 30)]
    full = [
        *short,
        (2000, 1024, 50),
        (10_000, 384, 15),
        (10_000, 1024, 30),
        (50_000, 16, 50),
        (50_000, 384, 30),
    ]
    gpu = [(rows, 384, 30) for rows in (10_000, 100_000, 1_000_000)]
    for size in bench.sizes(quick=short, full=full, gpu=gpu):
        yield from _exact(bench, *size)
    for size in bench.sizes(quick=[], full=[(100_000, 384, 15)], gpu=[]):
        yield from _approximate(bench, *size)
