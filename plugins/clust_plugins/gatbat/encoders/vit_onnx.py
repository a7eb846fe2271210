"""The DINOv2 forward pass for one picture, on ONNX Runtime."""

from typing import NamedTuple

import numpy as np

from clust.threads import map_ordered, serial_blas
from clust_plugins.gatbat.encoders.crop import CROP, MEAN, STD
from clust_plugins.gatbat.encoders.onnx_graph import FLOAT, Graph
from clust_plugins.gatbat.encoders.quantise import Int8Weight, quantise
from clust_plugins.gatbat.encoders.vit_weights import VitWeights


class _Layer(NamedTuple):
    weight: np.ndarray | Int8Weight
    bias: np.ndarray
    follows_norm: bool


def build(graph: Graph, vit: VitWeights, *, int8: bool) -> str:
    """Add the network to `graph`; returns the output, shaped (1, width)."""

    def prepare(index: int) -> list[_Layer]:
        layers = []
        for name, (weight, bias) in vit.block(index)._asdict().items():
            follows_norm = name in ("qkv", "up")
            if int8:
                # Attention's output has no outliers to spread.
                weight = quantise(weight, balance=follows_norm, rotate=name != "mix")
            layers.append(_Layer(weight, bias, follows_norm))
        return layers

    with serial_blas:
        x = _tokens(graph, vit)
        for index, (qkv, mix, up, down) in enumerate(map_ordered(prepare, range(vit.depth))):
            is_last = index == vit.depth - 1
            attended = _attention(graph, vit, _linear(graph, vit, x, qkv), is_last)
            if is_last:
                x = graph("Slice", x, [0], [1], [0])
            x = graph("Add", x, _linear(graph, vit, attended, mix))
            hidden = _linear(graph, vit, x, up)
            if vit.swiglu:
                gate, value = graph.outputs(2, "Split", hidden, axis=1, num_outputs=2)
                hidden = graph("Mul", graph("com.microsoft.QuickGelu", gate, alpha=1.0), value)
            else:
                hidden = graph("Gelu", hidden)
            x = graph("Add", x, _linear(graph, vit, hidden, down))
    return graph("LayerNormalization", x, *vit.final_norm(), epsilon=vit.epsilon)


def _tokens(graph: Graph, vit: VitWeights) -> str:
    pixels = graph("Cast", graph.input, to=FLOAT)
    rows = graph("Reshape", pixels, [CROP, CROP * 3])
    rows = graph("Div", graph("Sub", rows, np.tile(MEAN, CROP)), np.tile(STD, CROP))
    tiles = graph("Reshape", rows, [vit.grid, vit.patch, vit.grid, -1])
    patches = graph("Reshape", graph("Transpose", tiles, perm=[0, 2, 1, 3]), [vit.grid**2, -1])
    offsets = vit.token_offsets()
    projected = graph("Gemm", patches, vit.patch_projection(), offsets[1:], transB=1)
    return graph("Concat", offsets[:1], projected, axis=0)


def _linear(graph: Graph, vit: VitWeights, x: str, layer: _Layer) -> str:
    weight, bias, follows_norm = layer
    if follows_norm:
        ones = np.ones(vit.width, np.float32)
        scale = weight.input_scale if isinstance(weight, Int8Weight) else ones
        x = graph("LayerNormalization", x, scale, epsilon=vit.epsilon)
    if not isinstance(weight, Int8Weight):
        return graph("Gemm", x, weight, bias, transB=1)
    if weight.rotation is not None:
        groups = graph("Reshape", x, [-1, len(weight.rotation)])
        x = graph("Reshape", graph("MatMul", groups, weight.rotation), [-1, len(weight.codes)])
    product = "com.microsoft.DynamicQuantizeMatMul"
    return graph(product, x, weight.codes, weight.output_scale, "", bias)


def _attention(graph: Graph, vit: VitWeights, qkv: str, class_token_only: bool) -> str:
    size = vit.width // vit.heads
    by_head = graph("Transpose", graph("Reshape", qkv, [-1, 3 * vit.heads, size]), perm=[1, 0, 2])
    q, k, v = graph.outputs(3, "Split", by_head, num_outputs=3)
    if class_token_only:
        q = graph("Slice", q, [0], [1], [1])
    scores = graph("com.microsoft.FusedMatMul", q, k, transB=1, alpha=size**-0.5)
    attended = graph("MatMul", graph("Softmax", scores), v)
    return graph("Reshape", graph("Transpose", attended, perm=[1, 0, 2]), [-1, vit.width])
