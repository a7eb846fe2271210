"""Dense algebra in fixed blocks, so that every thread count gives the same bits."""

from collections.abc import Callable

import numpy as np

from clust.threads import map_blocks, map_ordered, serial_blas

_BLOCK, _SUMMED_BLOCK = 512, 2048
#: Leading axes settle long before this many rows.
_SAMPLE = 20_000
#: Past this width an exact eigen-solve costs more than the rest of a run.
_EXACT_WIDTH = 1024


def map_rows(
    work: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, size: int = _BLOCK
) -> np.ndarray:
    """`work` on each block of `size` rows, in parallel, joined again."""
    starts = range(0, max(len(rows), 1), size)
    with serial_blas:
        if len(starts) == 1:
            return np.array(work(rows), order="C")
        blocks = map_ordered(lambda at: work(rows[at : at + size]), starts, ahead=32)
        for at, block in zip(starts, blocks, strict=True):
            if not at:
                joined = np.empty((len(rows), *block.shape[1:]), block.dtype)
            joined[at : at + size] = block
    return joined


def cross_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left.T @ right``, summed in float64."""
    with serial_blas:
        size = min(max(-(-len(left) // 4), _BLOCK), _SUMMED_BLOCK)
        parts = map_blocks(lambda a, b: left[a:b].T @ right[a:b], len(left), size)
    return np.add.reduce(parts, dtype=np.float64)


def row_lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """The rows at length 1; a zero row stays zero."""
    lengths = row_lengths(rows)
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def spaced_rows(rows: np.ndarray, most: int = _SAMPLE) -> np.ndarray:
    """At most `most` evenly spaced rows."""
    return rows[:: -(-len(rows) // most)]


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` directions of greatest variance, as the columns of a float32 matrix."""
    count = max(1, min(count, len(centred) - 1, centred.shape[1]))
    with serial_blas:
        if centred.shape[1] > min(_EXACT_WIDTH, 2 * len(centred)):
            span = _leading_span(centred, min(2 * count + 16, len(centred)))
            axes = span @ _exact_axes(map_rows(lambda rows: rows @ span, centred), count)
        else:
            axes = _exact_axes(centred, count)
    # A solver may return either sign.
    largest = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return np.ascontiguousarray(axes * np.sign(largest), dtype=np.float32)


def _exact_axes(centred: np.ndarray, count: int) -> np.ndarray:
    return np.linalg.eigh(cross_product(centred, centred))[1][:, ::-1][:, :count]


def _leading_span(centred: np.ndarray, width: int) -> np.ndarray:
    """An orthonormal basis that holds the leading axes (Halko, Martinsson and Tropp, 2011)."""
    mix = np.random.default_rng(0).standard_normal((len(centred), width), dtype=np.float32)
    span = np.linalg.qr(cross_product(centred, mix).astype(np.float32))[0]
    if width < len(centred):
        mix = map_rows(lambda rows: rows @ span, centred)
        span = np.linalg.qr(cross_product(centred, mix).astype(np.float32))[0]
    return span
