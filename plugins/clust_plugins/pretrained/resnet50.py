"""The `resnet50` encoder."""

from clust import Context, Images
from clust.nn.transformer import Checkpoint, HubModel, Runtime
from clust_plugins.pretrained.batches import Network
from clust_plugins.pretrained.preparation import Preparation
from clust_plugins.pretrained.pretrained import PretrainedEncoder
from clust_plugins.pretrained.resnet_weights import read_resnet


class Resnet50(PretrainedEncoder):
    """The pooled features of a ResNet-50 trained on ImageNet (He et al., arXiv:1512.03385)."""

    name = "resnet50"

    @property
    def hub_model(self) -> HubModel:
        revision = "34c2154c194f829b11125337b98c8f5f9965ff19"
        return HubModel("microsoft/resnet-50", revision, ("resnet",))

    def output_width(self, items: Images) -> int:
        if self.weights is not None:
            return self.find_weights(Context()).setting("hidden_sizes")[-1]
        return 2048

    def runtime(self, context: Context) -> Runtime:
        if context.device == "cuda":
            return super().runtime(context)
        return Runtime("torch", "cpu", "float32")

    @classmethod
    def network(cls, source: Checkpoint, preparation: Preparation, runtime: Runtime) -> Network:
        from clust_plugins.pretrained.resnet_torch import TorchResnet

        return TorchResnet(*read_resnet(source), preparation, runtime)
