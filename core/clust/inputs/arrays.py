"""Arrays from files or from memory: rows of vectors, or images."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.items import Items
from clust.errors import InputError
from clust.inputs.array_files import load_arrays
from clust.inputs.dataset import Dataset, RowNumbers, label_codes
from clust.inputs.vectors import Vectors
from clust.runtime.memory import check_room
from clust.vectors.distinct import scrambled

#: Distances square the values in float32, which ends at 3e38.
MAX_MAGNITUDE = 1e15
WIDEST_SPARSE, _HASHED_WIDTH = 16_384, 4096
_BLOCK_VALUES = 1 << 20


class _NotNumbersError(InputError, TypeError):
    """scikit-learn's callers expect a TypeError here."""


def read_array_file(path: Path, labels: str | None) -> Dataset:
    """A memory-mapped .npy, or the matrix of an .npz or .safetensors. Nothing is unpickled."""
    values, given = load_arrays(path, labels)
    dataset = array_dataset(values, path.name)
    truth, classes = (None, []) if given is None else _truth(given, len(dataset.items), labels)
    return dataclasses.replace(dataset, truth=truth, class_names=classes, path=path)


def array_dataset(source: Any, name: str = "The array") -> Dataset:
    items, notes = array_items(as_array(source), name), []
    if _is_sparse(source) and source.shape[-1] > WIDEST_SPARSE:
        notes = [f"The {source.shape[-1]:,} sparse columns were hashed into {_HASHED_WIDTH:,}."]
    return Dataset(items, RowNumbers(len(items)), notes=notes)


def as_array(source: Any) -> np.ndarray:
    """A list, a tensor, a sparse matrix or anything else that NumPy can read, as an array."""
    if hasattr(source, "detach"):
        source = source.detach().cpu()
        if source.is_floating_point() and source.element_size() < 4:
            source = source.float()  # NumPy has no bfloat16.
    if _is_sparse(source):
        return _dense(source)
    if np.ma.isMaskedArray(source):
        source = np.ma.filled(source.astype(np.float64), np.nan)
    try:
        values = np.asarray(source)
        if values.dtype == object and values.ndim == 1 and any(map(np.ndim, values[:1])):
            values = np.asarray(values.tolist())  # A column with a vector in each cell.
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


def _is_sparse(source: Any) -> bool:
    return hasattr(source, "tocsr") or "sparse" in str(getattr(source, "layout", ""))


def _dense(matrix: Any) -> np.ndarray:
    """How wide rows are narrowed depends on their width alone, so new rows fare the same."""
    from scipy import sparse

    if len(matrix.shape) != 2:
        raise InputError(f"A sparse array must be 2-D, not of the shape {tuple(matrix.shape)}.")
    if not hasattr(matrix, "tocsr"):
        matrix = matrix.to_sparse_coo().coalesce()
        placed = matrix.values().numpy(), tuple(matrix.indices().numpy())
        matrix = sparse.coo_array(placed, shape=tuple(matrix.shape))
    matrix = matrix.tocsr()
    if (width := matrix.shape[1]) > WIDEST_SPARSE:
        # Signed hashing keeps inner products, on average (Weinberger et al., 2009).
        columns = np.unique(matrix.indices)
        hashes = scrambled(columns.astype(np.uint64) + np.uint64(1))
        signs = np.where(hashes >> np.uint64(63), np.float32(-1), np.float32(1))
        buckets = (hashes % np.uint64(_HASHED_WIDTH)).astype(np.intp)
        at = np.searchsorted(columns, matrix.indices)
        entries, width = (matrix.data * signs[at], buckets[at], matrix.indptr), _HASHED_WIDTH
        matrix = sparse.csr_array(entries, shape=(matrix.shape[0], width))
    check_room(matrix.shape[0], width, matrix.dtype.itemsize)
    return matrix.toarray()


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
    if values.ndim > 2 and values[0].size == max(values.shape[1:]):
        # As models return a batch of one, or a pooled map.
        values = values.reshape(len(values), -1)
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


def _truth(given: np.ndarray, count: int, key: str | None) -> tuple[np.ndarray, list[str]]:
    if given.shape not in ((count,), (count, 1)):
        raise InputError(
            f"The labels {key!r} have the shape {given.shape}, but there are {count} items."
        )
    given = given.ravel()
    if given.dtype.kind == "S":
        given = np.char.decode(given, errors="replace")
    return label_codes(given, given == "" if given.dtype.kind == "U" else given != given)
