"""The `dinov2` encoder."""

from typing import Literal

from clust import option
from clust_plugins.gatbat.encoders import vit_onnx
from clust_plugins.gatbat.encoders.batches import Network
from clust_plugins.gatbat.encoders.checkpoint import Checkpoint
from clust_plugins.gatbat.encoders.onnx_graph import Graph
from clust_plugins.gatbat.encoders.pretrained import PretrainedEncoder
from clust_plugins.gatbat.encoders.vit_weights import VitWeights


class Dinov2(PretrainedEncoder):
    """The class token of a frozen DINOv2 (Oquab et al., arXiv:2304.07193)."""

    name = "dinov2"
    model_type = "dinov2"
    fast_cpu_dtype = "int8"

    size: Literal["small", "base", "large", "giant"] = option(
        "small", "Which model to download: 384, 768, 1024 or 1536 values a picture"
    )

    @property
    def repository(self) -> str:
        return f"facebook/dinov2-{self.size}"

    @staticmethod
    def onnx_network(source: Checkpoint, graph: Graph, dtype: str) -> str:
        return vit_onnx.build(graph, VitWeights(source), int8=dtype == "int8")

    @staticmethod
    def torch_network(source: Checkpoint, device: str, dtype: str) -> Network:
        from clust_plugins.gatbat.encoders.vit_torch import TorchVit

        return TorchVit(VitWeights(source), device, dtype)
