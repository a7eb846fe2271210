"""Launches cuda/layout.cuh, once an epoch."""

from torch import Tensor

from clust.kernels.gpu import Launcher
from clust.kernels.layout import first_draw


def run(
    launch: Launcher, positions: Tensor, *graph: Tensor, epochs: int, repulsion: float, seed: int
) -> tuple[Tensor]:
    count, width = positions.shape
    spare = [launch.empty(count, width) for _ in range(2)]
    # Without epochs, one at rate 0 still checks and copies the input.
    for epoch in range(max(epochs, 1)):
        moved, rate = spare[epoch % 2], 1 - epoch / epochs if epochs > 0 else 0.0
        points = positions, moved, count, width
        forces = epoch, float(rate), float(repulsion), first_draw(seed, int(epochs), epoch, count)
        launch("layout_epoch", count, *points, *graph, len(graph[1]), *forces, launch.faults)
        positions = moved
    return (positions,)
