"""Files of arrays: NumPy's, SciPy's sparse matrices, and safetensors."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from clust.errors import InputError, listed, unknown_name

SUFFIXES = (".npy", ".npz", ".safetensors")


def load_arrays(path: Path, labels: str | None) -> tuple[Any, np.ndarray | None]:
    """The items' array, and that of the labels if they are named."""
    if path.suffix.lower() == ".safetensors":
        return _load_tensors(path, labels)
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            if labels is not None:
                raise InputError(f"{path.name} holds one array, so it has no labels {labels!r}.")
            return np.asarray(stored), None
        with stored:
            if not {"format", "shape", "data"} <= set(stored):
                return _pick(stored, path, labels)
        from scipy.sparse import load_npz

        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()  # SciPy trusts the indices otherwise.
        return _pick({"x": matrix}, path, labels)
    except InputError:
        raise
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error) or "Python objects" in str(error):
            raise InputError(
                f"{path.name} holds Python objects, which are never loaded because that can run "
                "code. Save it as an array of numbers or of text."
            ) from None
        raise InputError(f"{path.name} is cut short, damaged or not a NumPy file.") from error


def _pick(stored: Mapping[str, Any], path: Path, labels: str | None) -> tuple[Any, Any]:
    """The key ``x``, or else the only array of numbers with rows and columns."""
    keys = [key for key in ("x", "X") if key in stored][:1]
    keys = keys or [key for key in stored if key != labels and _is_matrix(stored, key)]
    if len(keys) != 1:
        raise InputError(
            f"{path.name} needs one matrix, or its data under the key 'x'. "
            f"Its keys: {listed(sorted(stored)) or 'none'}."
        )
    if labels is not None and labels not in (others := set(stored) - set(keys)):
        raise unknown_name("labels key", labels, others)
    return stored[keys[0]], None if labels is None else stored[labels]


def _is_matrix(stored: Mapping[str, Any], key: str) -> bool:
    try:
        values = np.asarray(stored[key])
    except ValueError:  # Python objects, such as a list of names, beside the matrix.
        return False
    return values.dtype.kind in "biuf" and values.ndim > 1 and values.size > len(values)


def _load_tensors(path: Path, labels: str | None) -> tuple[Any, Any]:
    from safetensors import SafetensorError

    from clust.runtime.tensor_files import TensorFile

    try:
        return _pick(TensorFile(path), path, labels)
    except SafetensorError as error:
        raise InputError(f"{path.name} is cut short, damaged or not safetensors.") from error
    except TypeError as error:
        raise InputError(f"In {path.name}, {error}. Save it as F16 or F32.") from None
