"""The numerical kernels, each with a plain reference, a tuned CPU version and a CUDA version.

NumPy in gives NumPy out, and a torch tensor stays on its device. Importing this package loads
neither torch nor Numba.
"""

from clust.kernels import cases  # noqa: F401
from clust.kernels.attention import AttentionGraph, attention_backward, attention_forward
from clust.kernels.centers import center_update
from clust.kernels.dispatch import Backend, describe_backends, record_backends, report_faults
from clust.kernels.knn import knn_graph
from clust.kernels.layout import layout_epochs
from clust.kernels.merging import Linkage, agglomerate, coarsen
from clust.kernels.placement import prefer_device
from clust.kernels.population import score_population, silhouette_samples
from clust.kernels.transformer import (
    FrozenLinear,
    PixelLinear,
    integer_level,
    integer_obstacle,
    self_attention,
)
from clust.kernels.transport import sinkhorn

__all__ = [
    "AttentionGraph",
    "Backend",
    "FrozenLinear",
    "Linkage",
    "PixelLinear",
    "agglomerate",
    "attention_backward",
    "attention_forward",
    "center_update",
    "coarsen",
    "describe_backends",
    "integer_level",
    "integer_obstacle",
    "knn_graph",
    "layout_epochs",
    "prefer_device",
    "record_backends",
    "report_faults",
    "score_population",
    "self_attention",
    "silhouette_samples",
    "sinkhorn",
]
