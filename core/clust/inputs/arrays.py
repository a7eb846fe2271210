"""Arrays from files or from memory: rows of vectors, or images."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.items import Items
from clust.errors import InputError, unknown_name
from clust.inputs.dataset import Dataset, RowNumbers, label_codes
from clust.inputs.vectors import Vectors
from clust.runtime.memory import check_room

#: Distances square the values in float32, which ends at 3e38.
MAX_MAGNITUDE = 1e15
_BLOCK_VALUES = 1 << 20


class _NotNumbersError(InputError, TypeError):
    """scikit-learn's callers expect a TypeError here."""


def read_array_file(path: Path, labels: str | None) -> Dataset:
    """A memory-mapped .npy, or the key ``x`` of an .npz. Nothing is ever unpickled."""
    values, given = _load(path, labels)
    items = array_items(values, path.name)
    truth, classes = (None, []) if given is None else _truth(given, len(items), labels)
    return Dataset(items, RowNumbers(len(items)), truth, classes, path=path)


def as_array(source: Any) -> np.ndarray:
    """A list, a tensor or anything else that NumPy can read, as an array."""
    if hasattr(source, "toarray"):
        raise InputError(
            "Sparse matrices are not supported. Pass X.toarray(), or reduce a wide one first "
            "with sklearn.decomposition.TruncatedSVD."
        )
    if hasattr(source, "detach"):
        source = source.detach().cpu()
        if source.is_sparse:
            raise InputError("Sparse tensors are not supported. Pass X.to_dense().")
        if source.is_floating_point() and source.element_size() < 4:
            source = source.float()  # NumPy has no bfloat16.
    if np.ma.isMaskedArray(source):
        source = np.ma.filled(source.astype(np.float64), np.nan)
    try:
        values = np.asarray(source)
    except ValueError:
        raise InputError("The rows of the input differ in length or shape.") from None
    if values.ndim == 0:
        raise InputError(f"Expected a path, an array or a data frame, not {type(source).__name__}.")
    try:
        return values.astype(np.float64) if values.dtype == object else values
    except (TypeError, ValueError) as error:
        raise _NotNumbersError(
            f"The array must hold numbers only ({error}). Pass mixed columns as a data frame."
        ) from None


def array_items(values: np.ndarray, name: str = "The array") -> Items:
    """Vectors for a 2-D array, images for a 3-D or 4-D one."""
    # Some of these sentences are the ones that scikit-learn's estimator checks look for.
    if values.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers. Complex data not supported.")
    if values.dtype.kind not in "biuf":
        held = "text" if values.dtype.kind in "US" else values.dtype
        raise InputError(
            f"{name} must hold real numbers, but holds {held}. "
            "Give mixed columns as a table or a data frame."
        )
    if values.ndim and not len(values):
        raise InputError(f"{name} has no rows: its shape is {values.shape}.")
    if not 2 <= values.ndim <= 4:
        hint = (
            " Reshape your data with reshape(1, -1) if it is one item, or with reshape(-1, 1) if "
            "each value is an item."
        )
        raise InputError(
            f"{name} is {values.ndim}-D, with the shape {values.shape}; vectors need a 2-D array "
            f"and images a 3-D or 4-D one.{hint if values.ndim == 1 else ''}"
        )
    if not values.size:
        raise InputError(
            f"{name} has empty rows: 0 feature(s) (shape={values.shape}) while a minimum of 1 is "
            "required."
        )
    if values.ndim == 2:
        check_room(len(values), values.shape[1], values.itemsize)
    if values.dtype.kind == "f":
        _check_finite(values, name)
    if values.ndim > 2:
        from clust.inputs.images.in_memory import ImageArray

        return ImageArray(values)
    return Vectors(values.astype(values.dtype.newbyteorder("="), copy=False))


def _check_finite(values: np.ndarray, name: str) -> None:
    step = max(1, _BLOCK_VALUES // values[0].size)
    for start in range(0, len(values), step):
        block = values[start : start + step]
        half = block.itemsize == 2
        fine = np.isfinite(block) if half else np.abs(block) <= MAX_MAGNITUDE
        if fine.all():
            continue
        at = tuple(np.argwhere(~fine)[0])
        place = f"row {start + at[0]}" + (f", column {at[1]}" if len(at) == 2 else "")
        if np.isfinite(block[at]):
            cause, cure = f"{block[at]:g}", f"Scale the values to within {MAX_MAGNITUDE:g}"
        else:
            cause = "NaN" if np.isnan(block[at]) else "infinity (inf)"
            cure = "Remove or fill such values, or give the rows as a table, whose gaps are filled"
        raise InputError(f"{name} holds {cause} in {place}, counting from 0. {cure}.")


def _load(path: Path, labels: str | None) -> tuple[np.ndarray, np.ndarray | None]:
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            if labels is not None:
                raise InputError(f"{path.name} holds one array, so it has no labels {labels!r}.")
            return np.asarray(stored), None
        with stored:
            if "x" not in stored:
                keys = ", ".join(stored) or "none"
                raise InputError(f"{path.name} needs its data under the key 'x'. Its keys: {keys}.")
            if labels is not None and labels not in (others := set(stored) - {"x"}):
                raise unknown_name("labels key", labels, others)
            return stored["x"], None if labels is None else stored[labels]
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error) or "Python objects" in str(error):
            raise InputError(
                f"{path.name} holds Python objects, which are never loaded because that can run "
                "code. Save it as an array of numbers or of text."
            ) from None
        raise InputError(f"{path.name} is cut short, damaged or not a NumPy file.") from error


def _truth(given: np.ndarray, count: int, key: str | None) -> tuple[np.ndarray, list[str]]:
    if given.shape not in ((count,), (count, 1)):
        raise InputError(
            f"The labels {key!r} have the shape {given.shape}, but there are {count} items."
        )
    given = given.ravel()
    if given.dtype.kind == "S":
        given = np.char.decode(given, errors="replace")
    return label_codes(given, given == "" if given.dtype.kind == "U" else given != given)
