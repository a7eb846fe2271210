"""Checks and conversions that treat NumPy arrays and torch tensors alike, without loading torch."""

import sys
from functools import cache
from typing import Any

import numpy as np

from clust.errors import InputError

#: A NumPy array or a torch tensor.
Array = Any

_NUMPY = (np.ndarray, np.generic)
_INT32_MAX = 2**31 - 1


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _checked(name: str, value: Array, ndim: int) -> tuple[Array, str, int]:
    """`value` as an array of `ndim` axes, NumPy's letter for its kind of number, and its bytes."""
    if not isinstance(value, np.ndarray) and not is_tensor(value):
        value = np.asarray(value)
    if value.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-D, but its shape is {tuple(value.shape)}.")
    kind, size = _describe(value.dtype)
    return value, kind, size


@cache
def _describe(dtype: Any) -> tuple[str, int]:
    if isinstance(dtype, np.dtype):
        return dtype.kind, dtype.itemsize
    return "f" if dtype.is_floating_point else "c" if dtype.is_complex else "i", dtype.itemsize


def _packed(value: Array, dtype: str) -> Array:
    if isinstance(value, np.ndarray):
        if value.dtype == dtype:
            return np.ascontiguousarray(value)
        # A value past the type's range becomes infinite, which the kernel then reports.
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(value, dtype)
    if value.requires_grad:
        value = value.detach()
    wanted = getattr(sys.modules["torch"], dtype)
    return (value if value.dtype is wanted else value.to(wanted)).contiguous()


def floats(name: str, value: Array, ndim: int, *, keep_double: bool = False) -> Array:
    """`value` as contiguous float32, or float64 if it is that and `keep_double` is set."""
    value, kind, size = _checked(name, value, ndim)
    if kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not {value.dtype}.")
    if not value.nbytes and 0 in value.shape[1:]:
        raise InputError(f"{name} has no columns: its shape is {tuple(value.shape)}.")
    return _packed(value, "float64" if keep_double and (kind, size) == ("f", 8) else "float32")


def integers(name: str, value: Array, ndim: int, *, wide: bool = False) -> Array:
    """`value` as contiguous int32, or int64 if `wide`. What does not fit stays out of range."""
    value, kind, size = _checked(name, value, ndim)
    if kind not in "iub":
        raise InputError(f"{name} must hold integers, not {value.dtype}.")
    if wide:
        return _packed(value, "int64")
    if size > 4:
        value = _packed(value, "int64").clip(-1, _INT32_MAX)
    return _packed(value, "int32")


def require_shape(name: str, value: Array, shape: tuple[int, ...], because: str) -> None:
    if value.shape != shape:
        raise InputError(
            f"{name} must have shape {tuple(shape)} to match {because}, not {tuple(value.shape)}."
        )


def not_finite(name: str) -> InputError:
    return InputError(f"There is a NaN, an infinity or a number too large to use in {name}.")


def out_of_range(name: str, stop: int) -> InputError:
    return InputError(f"{name} must lie between 0 and {stop - 1}.")


def require_finite(name: str, *values: np.ndarray) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise not_finite(name)


def require_range(name: str, value: np.ndarray, stop: int) -> None:
    if value.size and (value.min() < 0 or value.max() >= stop):
        raise out_of_range(name, stop)


def device_of(*values: Array) -> Any:
    """The torch device of `values`, None for NumPy arrays. A mixture is refused."""
    places = {
        None if isinstance(value, np.ndarray) else value.device
        for value in values
        if value is not None
    }
    if len(places) > 1:
        found = sorted("NumPy" if place is None else f"torch on {place}" for place in places)
        raise InputError(f"The arrays must all be in one place, not {' and '.join(found)}.")
    return places.pop()


def moved(value: Array, device: Any) -> Array:
    """`value` as a tensor on `device`, or as a NumPy array for None. Copies only across devices."""
    if value is None:
        return None
    if not isinstance(value, _NUMPY):
        if device is not None:
            return value if value.device == device else value.to(device)
        return value.numpy(force=True)
    if device is None:
        return value
    tensor = sys.modules["torch"].from_numpy(value if value.flags.writeable else np.array(value))
    return tensor if device == tensor.device else tensor.to(device)


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For the references. Their tiny cases run at every start, and must not wait for SciPy."""
    if len(rows) * others.size < 1 << 16:
        return np.square(rows[:, None] - others).sum(axis=2)
    from scipy.spatial.distance import cdist

    return cdist(rows, others, "sqeuclidean")
