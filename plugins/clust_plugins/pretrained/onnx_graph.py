"""Builds a graph for ONNX Runtime in memory.

The few protobuf messages are written here, with the field numbers of onnx.proto, because
importing the onnx package takes longer than encoding twenty pictures.
"""

import os
from collections.abc import Callable

import numpy as np

#: An operator's input: the name of an earlier output, or a constant.
Operand = str | np.ndarray
Attribute = int | list[int]

_TYPES = {"float32": 1, "uint8": 2}
FLOAT = _TYPES["float32"]
_IR_VERSION, _OPERATOR_SET = 11, 23
#: Larger constants travel beside the message, which cannot exceed 2 GB.
_INLINE_BYTES = 1024


class Graph:
    """A function of one uint8 array, named `Graph.input`."""

    input = "input"

    def __init__(self, shape: tuple[int, ...]) -> None:
        dimensions = b"".join(_field(1, _field(1, size)) for size in shape)
        tensor = _field(1, _TYPES["uint8"]) + _field(2, dimensions)
        self._parts = [_field(11, _field(1, self.input) + _field(2, _field(1, tensor)))]
        self._large: dict[str, np.ndarray] = {}

    def __call__(self, operator: str, *operands: Operand, **attributes: Attribute) -> str:
        """Add a node, such as ``Add``; returns its output."""
        inputs = [one if isinstance(one, str) else self._constant(one) for one in operands]
        output = f"{operator}_{len(self._parts)}"
        node = _field(1, *inputs) + _field(2, output) + _field(4, operator)
        self._parts.append(_field(1, node + _field(5, *map(_attribute, attributes.items()))))
        return output

    def compile(self, output: str) -> Callable[[np.ndarray], np.ndarray]:
        """The function. It runs on the calling thread alone, and many threads may call it."""
        # Read when the library loads. Without it, official builds report to their maker.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime as ort

        ort.disable_telemetry_events()
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        values = [ort.OrtValue.ortvalue_from_numpy(array) for array in self._large.values()]
        options.add_external_initializers(list(self._large), values)
        graph = b"".join(self._parts) + _field(2, "clust") + _field(12, _field(1, output))
        model = _field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(2, _OPERATOR_SET))
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda array: session.run(None, {Graph.input: array})[0]

    def _constant(self, value: np.ndarray) -> str:
        array, name = np.ascontiguousarray(value), f"constant_{len(self._parts)}"
        tensor = _field(1, *array.shape) + _field(2, _TYPES[array.dtype.name]) + _field(8, name)
        if array.nbytes <= _INLINE_BYTES:
            tensor += _field(9, array.tobytes())
        else:
            tensor += _field(13, _field(1, "location") + _field(2, name)) + _field(14, 1)
            self._large[name] = array
        self._parts.append(_field(5, tensor))
        return name


def _attribute(item: tuple[str, Attribute]) -> bytes:
    name, value = item
    if isinstance(value, list):
        return _field(1, name) + _field(20, 7) + _field(8, *value)
    return _field(1, name) + _field(20, 2) + _field(3, value)


def _field(number: int, *values: int | str | bytes) -> bytes:
    """One protobuf field, repeated for each value."""
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


def _varint(number: int) -> bytes:
    """Seven bits a byte, lowest first; `number` is not negative."""
    rest = number >> 7
    return bytes([number & 127 | 128]) + _varint(rest) if rest else bytes([number])
