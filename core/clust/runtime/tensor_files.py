"""Maps a safetensors file into memory. The library can only copy, and NumPy has no bfloat16."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from safetensors import safe_open

_TYPES = {"BOOL": "?", "BF16": "<u2"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (1, 2, 4, 8)
}


class TensorFile(Mapping[str, np.ndarray]):
    """Raises `SafetensorError` for a damaged file, and `TypeError` for a tensor of a rare type."""

    def __init__(self, path: Path) -> None:
        names = safe_open(path, "numpy").keys()  # It also checks the header against the file.
        file = np.asarray(np.memmap(path, mode="r"))
        end = 8 + int.from_bytes(file[:8], "little")
        header, self._data = json.loads(file[8:end].tobytes()), file[end:]
        self._entries = {name: header[name] for name in names}

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> np.ndarray:
        entry = self._entries[name]
        if (kind := entry["dtype"]) not in _TYPES:
            raise TypeError(f"{name!r} is stored as {kind}")
        tensor = self._data[slice(*entry["data_offsets"])].view(_TYPES[kind])
        if kind == "BF16":  # The upper half of a float32.
            tensor = (tensor.astype(np.uint32) << 16).view(np.float32)
        return np.require(tensor.reshape(entry["shape"]), requirements="A")
