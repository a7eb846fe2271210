"""A whole GAT layer, forward and backward, beside PyTorch Geometric's with the same weights."""

from collections.abc import Iterator
from functools import partial

import torch

from clust.kernels import AttentionGraph, Backend, knn_graph
from clust.nn.attention import graph_attention
from clust_bench.measure import Measurement, missing_modules
from clust_bench.suites.kernels.bench import Bench, embeddings, require_close

INPUT_WIDTH = 64


def _case(bench: Bench, nodes: int, k: int, heads: int, width: int) -> Iterator[Measurement]:
    case = f"GAT layer {nodes:,} nodes, k {k}, {heads} x {width}"
    array = embeddings(nodes, INPUT_WIDTH)
    x, neighbors = bench.put(array), bench.put(knn_graph(array, k, queries=array)[0])
    graph = AttentionGraph(neighbors)
    random = torch.Generator().manual_seed(0)
    shapes = (heads * width, INPUT_WIDTH), (heads, width), (heads, width), (nodes, heads * width)
    *weights, upstream = (torch.randn(s, generator=random).to(bench.device) / 2 for s in shapes)
    linear, source, target = (weight.requires_grad_() for weight in weights)

    def ours(backend: Backend) -> list[torch.Tensor]:
        values = (x @ linear.T).view(nodes, heads, width)
        halves = ((values * vector).sum(-1) for vector in (source, target))
        out = graph_attention(values, next(halves), next(halves), graph, backend=backend).flatten(1)
        return [out, *torch.autograd.grad(out, weights, upstream)]

    # The attention reads the values twice, its output and the gradient, and writes two such arrays.
    floor = 6 * upstream.nbytes / bench.bytes_per_second if bench.on_gpu else None
    if missing_modules(["torch_geometric"]):
        check = partial(require_close, expected=ours("reference"))
        yield from bench.ours(case, ours, check, floor)
        yield bench.peer(case, "PyTorch Geometric", list, check, ["torch_geometric"])
        return

    from torch_geometric.nn import GATConv

    layer = GATConv(INPUT_WIDTH, width, heads, add_self_loops=False, bias=False).to(bench.device)
    layer.load_state_dict({"lin.weight": linear, "att_src": source[None], "att_dst": target[None]})
    askers = torch.arange(nodes, device=bench.device).repeat_interleave(k)
    edges = torch.stack([neighbors.ravel().long(), askers])

    def theirs() -> list[torch.Tensor]:
        out = layer(x, edges)
        parameters = layer.lin.weight, layer.att_src, layer.att_dst
        return [out, *torch.autograd.grad(out, parameters, upstream)]

    check = partial(require_close, expected=[one.detach() for one in theirs()], tolerance=5e-3)
    yield from bench.ours(case, ours, check, floor)
    yield bench.peer(case, "PyTorch Geometric", theirs, check, once=nodes > 10_000)


def run(bench: Bench) -> Iterator[Measurement]:
    small, large = (10_000, 15, 4, 16), (30_000, 38, 3, 111)
    # On the CPU the peer needs 6 GB for `large`.
    for size in bench.sizes(quick=[small], full=[small, (30_000, 20, 3, 111)], gpu=[small, large]):
        yield from _case(bench, *size)
