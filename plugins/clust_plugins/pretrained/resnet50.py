"""The `resnet50` encoder."""

from clust import Context, Images
from clust_plugins.pretrained.batches import Network
from clust_plugins.pretrained.checkpoint import Checkpoint
from clust_plugins.pretrained.pretrained import PretrainedEncoder, Runtime
from clust_plugins.pretrained.resnet_weights import read_resnet


class Resnet50(PretrainedEncoder):
    """The pooled features of a ResNet-50 trained on ImageNet (He et al., arXiv:1512.03385)."""

    name = "resnet50"
    model_type = "resnet"

    @property
    def repository(self) -> str:
        return "microsoft/resnet-50"

    def output_width(self, items: Images) -> int:
        if self.weights is not None:
            return self.find_weights(Context()).setting("hidden_sizes")[-1]
        return 2048

    def cpu_runtime(self) -> Runtime:
        return Runtime("torch", "cpu", "float32")

    @staticmethod
    def network(source: Checkpoint, runtime: Runtime) -> Network:
        from clust_plugins.pretrained.resnet_torch import TorchResnet

        return TorchResnet(*read_resnet(source), runtime.device, runtime.arithmetic)
