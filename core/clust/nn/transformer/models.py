"""Describes the checkpoints of DINOv2, SigLIP and BERT in the terms of `layers`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from clust.errors import InputError
from clust.nn.transformer.checkpoint import CONFIG, Checkpoint, Reader
from clust.nn.transformer.layers import Block, Layers, Linear, Norm, PictureModel, TokenModel

_ACTIVATIONS = {"gelu": "gelu", "gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh"}
#: What transformers assumes where SigLIP's config is silent.
_SIGLIP = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
}


def read_dinov2(source: Checkpoint) -> PictureModel:
    """Its vector is the class token. The model may have registers."""
    read, config = source.reader(), source.settings()
    swiglu, has_registers = config.get("use_swiglu_ffn"), config.get("num_register_tokens")

    def block(index: int) -> Block:
        at = f"encoder.layer.{index}"
        up, down = ("weights_in", "weights_out") if swiglu else ("fc1", "fc2")
        qkv = (_linear(read, f"{at}.attention.attention.{n}") for n in ("query", "key", "value"))
        return Block(
            _stacked(qkv).after(_norm(read, f"{at}.norm1")),
            _linear(read, f"{at}.attention.output.dense").times(read(f"{at}.layer_scale1.lambda1")),
            _linear(read, f"{at}.mlp.{up}").after(_norm(read, f"{at}.norm2")),
            _linear(read, f"{at}.mlp.{down}").times(read(f"{at}.layer_scale2.lambda1")),
        )

    kernel, bias, _ = _linear(read, "embeddings.patch_embeddings.projection")
    table = read("embeddings.position_embeddings")[0]
    leading = [read("embeddings.cls_token")[0] + table[0]]
    leading += [read("embeddings.register_tokens")[0]] if has_registers else []

    def offsets(rows: int, columns: int) -> np.ndarray:
        positions = _resampled(table[1:], rows, columns, antialias=bool(has_registers))
        return np.vstack([*leading, positions + bias])

    layers = _layers(source, config, block, _norm(read, "layernorm"))
    return _picture_model(
        layers._replace(activation="swiglu") if swiglu else layers, kernel, offsets
    )


def read_siglip(source: Checkpoint) -> PictureModel:
    """The picture tower. Its vector is what a learned probe gathers from the patches."""
    read = source.reader("vision_model.", "siglip.vision_model.")
    layers = _siglip_layers(source, read, "vision_config", None)

    def head() -> Block:
        # It is one more block, in which every token asks the probe's question and is not carried.
        weight, bias = read("head.attention.in_proj_weight"), read("head.attention.in_proj_bias")
        query, key, value = map(Linear, np.split(weight, 3), np.split(bias, 3))
        asked = query.weight @ read("head.probe")[0, 0] + query.bias
        qkv = _stacked([Linear(np.zeros_like(query.weight), asked), key, value])
        return Block(
            qkv.after(_norm(read, "post_layernorm")),
            _linear(read, "head.attention.out_proj"),
            _linear(read, "head.mlp.fc1").after(_norm(read, "head.layernorm")),
            _linear(read, "head.mlp.fc2"),
            (np.zeros_like(asked), None),
        )

    kernel, bias, _ = _linear(read, "embeddings.patch_embedding")
    table = read("embeddings.position_embedding.weight")
    layers = layers._replace(blocks=[*layers.blocks, head])
    return _picture_model(layers, kernel, lambda *grid: _resampled(table, *grid) + bias)


def read_siglip_text(source: Checkpoint) -> TokenModel:
    """The text tower. It was trained on sequences that are padded to its whole length."""
    read = source.reader("text_model.")
    layers = _siglip_layers(source, read, "text_config", _norm(read, "final_layer_norm"))
    return TokenModel(
        layers._replace(projection=_linear(read, "head")),
        read("embeddings.token_embedding.weight"),
        read("embeddings.position_embedding.weight"),
        backwards=True,
    )


def read_bert(source: Checkpoint) -> TokenModel:
    """Its vector is the mean of the tokens, as in sentence-transformers."""
    read, config = source.reader(), source.settings()
    if (kind := config.get("position_embedding_type", "absolute")) != "absolute":
        raise InputError(f"{source.folder} holds a model with positions of the kind {kind!r}.")

    def norm_before(index: int) -> Norm:
        at = f"encoder.layer.{index - 1}.output" if index else "embeddings"
        return _norm(read, f"{at}.LayerNorm")

    def block(index: int) -> Block:
        at = f"encoder.layer.{index}"
        first, second = norm_before(index), _norm(read, f"{at}.attention.output.LayerNorm")
        qkv = (_linear(read, f"{at}.attention.self.{n}") for n in ("query", "key", "value"))
        return Block(
            _stacked(qkv).after(first),
            _linear(read, f"{at}.attention.output.dense").plus(first.shift),
            _linear(read, f"{at}.intermediate.dense").after(second),
            _linear(read, f"{at}.output.dense").plus(second.shift),
            (first.scale, second.scale),
        )

    layers = _layers(source, config, block, norm_before(source.setting("num_hidden_layers")))
    first_sentence = read("embeddings.token_type_embeddings.weight")[0]
    return TokenModel(
        layers._replace(pooling="mean"),
        read("embeddings.word_embeddings.weight"),
        read("embeddings.position_embeddings.weight") + first_sentence,
    )


def _siglip_layers(source: Checkpoint, read: Reader, tower: str, final: Norm | None) -> Layers:
    def block(index: int) -> Block:
        at = f"encoder.layers.{index}"
        qkv = (_linear(read, f"{at}.self_attn.{n}_proj") for n in "qkv")
        return Block(
            _stacked(qkv).after(_norm(read, f"{at}.layer_norm1")),
            _linear(read, f"{at}.self_attn.out_proj"),
            _linear(read, f"{at}.mlp.fc1").after(_norm(read, f"{at}.layer_norm2")),
            _linear(read, f"{at}.mlp.fc2"),
        )

    config = source.settings()
    return _layers(source, _SIGLIP | config.get(tower, config), block, final)


def _layers(
    source: Checkpoint, config: dict[str, Any], block: Callable[[int], Block], final: Norm | None
) -> Layers:
    activation: Any = _ACTIVATIONS.get(name := config.get("hidden_act", "gelu"))
    if not activation:
        raise InputError(f"{source.folder} holds a model with the activation {name!r}, not GELU.")
    with source.reading(CONFIG):
        blocks = [partial(block, index) for index in range(config["num_hidden_layers"])]
        heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
    return Layers(blocks, heads, epsilon, activation, "first", final)


def _picture_model(
    layers: Layers, kernel: np.ndarray, offsets: Callable[[int, int], np.ndarray]
) -> PictureModel:
    weight = kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1)
    return PictureModel(layers, kernel.shape[-1], weight, offsets)


def _linear(read: Reader, name: str) -> Linear:
    return Linear(read(f"{name}.weight"), read(f"{name}.bias"))


def _norm(read: Reader, name: str) -> Norm:
    return Norm(*_linear(read, name)[:2])


def _stacked(parts: Iterable[Linear]) -> Linear:
    weights, biases, _ = zip(*parts, strict=True)
    return Linear(np.concatenate(weights), np.concatenate(biases))


def _resampled(table: np.ndarray, rows: int, columns: int, antialias: bool = False) -> np.ndarray:
    """The positions of a square grid, for another grid."""
    side = round(len(table) ** 0.5)
    lines = (_bicubic(side, rows, antialias) @ table.reshape(side, -1)).reshape(rows, side, -1)
    return (_bicubic(side, columns, antialias) @ lines).reshape(rows * columns, -1)


def _bicubic(source: int, target: int, antialias: bool) -> np.ndarray:
    """The matrix (target, source) of torch's bicubic interpolation."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    taps = np.arange(source) if antialias else np.arange(-2, source + 2)
    a, reach = (-0.5, max(source / target, 1)) if antialias else (-0.75, 1)
    d = np.abs(taps - centres[:, None]).clip(max=2 * reach) / reach
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = weights @ np.eye(source)[taps.clip(0, source - 1)]
    return (matrix / matrix.sum(axis=1, keepdims=True)).astype(np.float32)
