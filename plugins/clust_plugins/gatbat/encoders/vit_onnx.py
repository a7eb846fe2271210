"""The DINOv2 forward pass for one picture, on ONNX Runtime."""

from typing import NamedTuple

import numpy as np

from clust.threads import map_ordered, serial_blas
from clust_plugins.gatbat.encoders.crop import CROP, MEAN, STD
from clust_plugins.gatbat.encoders.onnx_graph import FLOAT, Graph
from clust_plugins.gatbat.encoders.quantise import Int8Weight, quantise
from clust_plugins.gatbat.encoders.vit_weights import VitWeights

_AFTER_NORM = ("qkv", "up")


class _Layer(NamedTuple):
    weight: np.ndarray | Int8Weight
    bias: np.ndarray
    name: str


def build(graph: Graph, vit: VitWeights, *, int8: bool) -> str:
    """Add the network to `graph`; returns the output, shaped (1, width)."""

    def prepare(index: int) -> list[_Layer]:
        layers = []
        for name, (weight, bias) in vit.block(index)._asdict().items():
            if int8:
                # Attention's output has no outliers to spread.
                weight = quantise(weight, balance=name in _AFTER_NORM, rotate=name != "mix")
            layers.append(_Layer(weight, bias, name))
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
    weight, bias, name = layer
    if name in _AFTER_NORM:
        ones = np.ones(vit.width, np.float32)
        scale = weight.input_scale if isinstance(weight, Int8Weight) else ones
        x = graph("LayerNormalization", x, scale, epsilon=vit.epsilon)
    if not isinstance(weight, Int8Weight):
        return graph("Gemm", x, weight, bias, transB=1)
    if weight.rotation is not None:
        groups = graph("Reshape", x, [-1, len(weight.rotation)])
        x = graph("Reshape", graph("MatMul", groups, weight.rotation), [-1, len(weight.codes)])
    if name == "down":
        return graph("Add", _product_by_token(graph, x, weight), bias)
    product = "com.microsoft.DynamicQuantizeMatMul"
    return graph(product, x, weight.codes, weight.output_scale, "", bias)


def _product_by_token(graph: Graph, x: str, weight: Int8Weight) -> str:
    """Rounds each token on a scale of its own: in the MLP a few are fifty times the rest."""
    high, low = graph("ReduceMax", x, [1], keepdims=0), graph("ReduceMin", x, [1], keepdims=0)
    largest = graph("Max", high, graph("Neg", low), np.array([1e-20], np.float32))
    step = graph("Div", largest, np.array([127], np.float32))
    zero, one = np.array([128], np.uint8), np.ones(1, np.float32)
    codes = graph("QuantizeLinear", x, step, graph("Expand", zero, graph("Shape", step)), axis=0)
    product = graph(
        "com.microsoft.MatMulIntegerToFloat", codes, weight.codes, one, weight.output_scale, zero
    )
    return graph("Mul", product, graph("Unsqueeze", step, [1]))


def _attention(graph: Graph, vit: VitWeights, qkv: str, class_token_only: bool) -> str:
    batch = graph("Unsqueeze", qkv, [0])
    q, k, v = graph.outputs(3, "Split", batch, axis=2, num_outputs=3)
    if class_token_only:
        q = graph("Slice", q, [0], [1], [1])
    attended = graph("Attention", q, k, v, q_num_heads=vit.heads, kv_num_heads=vit.heads)
    return graph("Squeeze", attended, [0])
