"""Plain data with arrays in it, as JSON text beside named arrays. Nothing is pickled."""

import json
from typing import Any

import numpy as np

_ARRAY_MARK = "$array"


def pack(data: Any) -> tuple[str, dict[str, np.ndarray]]:
    """Raises `TypeError` for anything but JSON data and arrays of numbers."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if not (isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"):
            raise TypeError(f"a {type(value).__name__} that cannot be saved")
        if isinstance(value, np.generic):
            return value.item()
        arrays[key := str(len(arrays))] = np.require(value, requirements="C")
        return {_ARRAY_MARK: key}

    return json.dumps(data, default=set_aside), arrays


def unpack(text: str | bytes, arrays: dict[str, np.ndarray]) -> Any:
    return json.loads(text, object_hook=lambda o: arrays[o[_ARRAY_MARK]] if _ARRAY_MARK in o else o)
