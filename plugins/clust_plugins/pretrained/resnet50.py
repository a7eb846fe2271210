"""The `resnet50` encoder."""

from importlib.util import find_spec

from clust import Context, Images
from clust_plugins.pretrained.batches import Network
from clust_plugins.pretrained.checkpoint import Checkpoint
from clust_plugins.pretrained.crop import CROP, MEAN, STD
from clust_plugins.pretrained.onnx_graph import FLOAT, Graph
from clust_plugins.pretrained.pretrained import PretrainedEncoder, Runtime
from clust_plugins.pretrained.resnet_weights import Bottleneck, Convolution, read_resnet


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
        return Runtime("onnxruntime" if find_spec("onnxruntime") else "torch", "cpu", "float32")

    @staticmethod
    def network(source: Checkpoint, runtime: Runtime) -> Network:
        if runtime.library == "onnxruntime":
            return _onnx_network(*read_resnet(source))
        from clust_plugins.pretrained.resnet_torch import TorchResnet

        return TorchResnet(*read_resnet(source), runtime.device, runtime.arithmetic)


def _onnx_network(stem: Convolution, blocks: list[Bottleneck]) -> Network:
    graph = Graph((1, CROP, CROP, 3))

    def convolve(x: str, layer: Convolution | None) -> str:
        if layer is None:
            return x
        strides, pads = [layer.stride] * 2, [layer.padding] * 4
        return graph("Conv", x, layer.weight, layer.bias, strides=strides, pads=pads)

    x = graph("Transpose", graph("Cast", graph.input, to=FLOAT), perm=[0, 3, 1, 2])
    x = graph("Div", graph("Sub", x, MEAN[:, None, None]), STD[:, None, None])
    x = graph("Relu", convolve(x, stem))
    x = graph("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for narrow, spatial, widen, shortcut in blocks:
        inner = graph("Relu", convolve(graph("Relu", convolve(x, narrow)), spatial))
        x = graph("Relu", graph("Add", convolve(inner, widen), convolve(x, shortcut)))
    return graph.compile(graph("Flatten", graph("GlobalAveragePool", x)))
