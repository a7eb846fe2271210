"""A sheet of cells, before anything is known about where its table lies."""

from __future__ import annotations

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clust.errors import InputError

MAX_BYTES = 2 * 10**9
MAX_CELLS = 500 * 10**6
MAX_COLUMNS = 100_000
#: The header is sought among this many rows.
HEAD_ROWS = 200
BLOCK_CELLS = 100_000


class Block:
    """Cells with a byte for each length, as a rule. Arrow's offsets take half a number's room."""

    def __init__(self, cells: pa.Array) -> None:
        lengths = pc.binary_length(cells).to_numpy()
        self._lengths = lengths.astype(np.min_scalar_type(lengths.max(initial=0)))
        # Unlike the heap, a map goes back to the system as soon as it is dropped.
        self._text = mmap.mmap(-1, (size := int(lengths.sum())) + 1)
        self._text.write(cells.buffers()[2][:size])

    def __len__(self) -> int:
        return len(self._lengths)

    def cells(self) -> pa.Array:
        offsets = np.zeros(len(self) + 1, np.int64)
        np.cumsum(self._lengths, dtype=np.int64, out=offsets[1:])
        return pa.LargeStringArray.from_buffers(
            len(self), *map(pa.py_buffer, (offsets, self._text))
        )


@dataclass(frozen=True)
class Grid:
    """Cells lie row by row, so that the work on a wide table is not done column by column."""

    #: Whole rows of text, as the file has it.
    blocks: list[Block]
    width: int
    #: For each row of a text file, how many fields it has and the line that it starts on.
    widths: Sequence[int] = ()
    lines: Sequence[int] = ()
    #: What holds unless a cell proves otherwise; see `Reading`.
    presumed: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)
    #: A workbook's rows in their own types.
    typed: Sequence[Sequence[object]] | None = None

    def filled(self) -> np.ndarray:
        """(rows, width): whether each cell holds more than spaces."""
        sizes = (pc.binary_length(pc.utf8_trim_whitespace(b.cells())) for b in self.blocks)
        return np.concatenate([size.to_numpy() > 0 for size in sizes]).reshape(-1, self.width)

    def pieces(self, rows: np.ndarray, columns: Sequence[int] | np.ndarray) -> Iterator[pa.Array]:
        """The cells of these rising rows as they are, row by row, some rows at a time."""
        start = 0
        for block in self.blocks:
            stop = start + len(block) // self.width
            if len(own := rows[slice(*np.searchsorted(rows, [start, stop]))] - start):
                yield block.cells().take((own[:, None] * self.width + np.asarray(columns)).ravel())
            start = stop

    def cells(self, rows: np.ndarray, columns: Sequence[int] | np.ndarray) -> pa.Array:
        """`pieces` in one, without the spaces around each cell."""
        return pa.concat_arrays([*map(pc.utf8_trim_whitespace, self.pieces(rows, columns))])

    def columns(self, rows: np.ndarray, columns: Sequence[int]) -> list[pa.Array]:
        """`cells` for each of these columns, in one pass over the sheet."""
        parts: list[list[pa.Array]] = [[] for _ in columns]
        for piece in map(pc.utf8_trim_whitespace, self.pieces(rows, columns) if columns else ()):
            for at, own in enumerate(parts):
                own.append(piece.take(np.arange(at, len(piece), len(columns))))
        return [pa.concat_arrays(parts.pop(0)) for _ in columns]


def check_size(*, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    for count, limit, unit in (
        (size, MAX_BYTES, "bytes"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {count:,} {unit}, over the limit of {limit:,}. "
                "Use a part of it, or save its numbers as an .npy array."
            )


def too_many_cells(line: int, width: int, measure: str) -> InputError:
    return InputError(
        f"Line {line} has more than the {width} cells of the {measure}. Remove the extra "
        "separator, or put quotes around the cell that holds it."
    )
