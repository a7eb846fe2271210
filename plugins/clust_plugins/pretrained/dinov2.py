"""The `dinov2` encoder."""

from typing import Literal

from clust import Context, Images, option
from clust.kernels import Backend, integer_level
from clust_plugins.pretrained.batches import Network
from clust_plugins.pretrained.checkpoint import Checkpoint
from clust_plugins.pretrained.pretrained import PretrainedEncoder, Runtime
from clust_plugins.pretrained.vit_cpu import CpuVit
from clust_plugins.pretrained.vit_weights import VitWeights


class Dinov2(PretrainedEncoder):
    """The class token of a frozen DINOv2 (Oquab et al., arXiv:2304.07193)."""

    name = "dinov2"
    model_type = "dinov2"

    size: Literal["small", "base", "large", "giant"] = option(
        "small", "Which model to download: 384, 768, 1024 or 1536 values a picture"
    )

    @property
    def repository(self) -> str:
        return f"facebook/dinov2-{self.size}"

    def output_width(self, items: Images) -> int:
        if self.weights is not None:
            return self.find_weights(Context()).setting("hidden_size")
        return {"small": 384, "base": 768, "large": 1024, "giant": 1536}[self.size]

    def cpu_runtime(self) -> Runtime:
        level = integer_level() if self.precision == "fast" else None
        return Runtime("kernels", "cpu", f"int8 {level}" if level else "float32")

    @staticmethod
    def network(source: Checkpoint, runtime: Runtime) -> Network:
        if runtime.library == "kernels":
            backend: Backend = "reference" if runtime.arithmetic == "float32" else "cpu"
            return CpuVit(VitWeights(source), backend)
        from clust_plugins.pretrained.vit_torch import TorchVit

        return TorchVit(VitWeights(source), runtime.device, runtime.arithmetic)
