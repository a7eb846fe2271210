"""The `resnet50` encoder."""

from clust_plugins.gatbat.encoders.batches import Network
from clust_plugins.gatbat.encoders.checkpoint import Checkpoint
from clust_plugins.gatbat.encoders.crop import MEAN, STD
from clust_plugins.gatbat.encoders.onnx_graph import FLOAT, Graph
from clust_plugins.gatbat.encoders.pretrained import PretrainedEncoder
from clust_plugins.gatbat.encoders.resnet_weights import Convolution, read_resnet


class Resnet50(PretrainedEncoder):
    """The pooled features of a ResNet-50 trained on ImageNet (He et al., arXiv:1512.03385)."""

    name = "resnet50"
    model_type = "resnet"
    fast_cpu_dtype = "float32"

    @property
    def repository(self) -> str:
        return "microsoft/resnet-50"

    @staticmethod
    def onnx_network(source: Checkpoint, graph: Graph, dtype: str) -> str:
        def convolve(x: str, layer: Convolution | None) -> str:
            if layer is None:
                return x
            strides, pads = [layer.stride] * 2, [layer.padding] * 4
            return graph("Conv", x, layer.weight, layer.bias, strides=strides, pads=pads)

        stem, blocks = read_resnet(source)
        x = graph("Transpose", graph("Cast", graph.input, to=FLOAT), perm=[0, 3, 1, 2])
        x = graph("Div", graph("Sub", x, MEAN[:, None, None]), STD[:, None, None])
        x = graph("Relu", convolve(x, stem))
        x = graph("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for narrow, spatial, widen, shortcut in blocks:
            inner = graph("Relu", convolve(graph("Relu", convolve(x, narrow)), spatial))
            x = graph("Relu", graph("Add", convolve(inner, widen), convolve(x, shortcut)))
        return graph("Flatten", graph("GlobalAveragePool", x))

    @staticmethod
    def torch_network(source: Checkpoint, device: str, dtype: str) -> Network:
        from clust_plugins.gatbat.encoders.resnet_torch import TorchResnet

        return TorchResnet(*read_resnet(source), device, dtype)
