"""A sheet of cells, before anything is known about where its table lies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from clust.errors import InputError

MAX_BYTES = 2 * 10**9
MAX_CELLS = 500 * 10**6
MAX_COLUMNS = 100_000
#: The header is sought among this many rows.
HEAD_ROWS = 200


@dataclass(frozen=True)
class Grid:
    #: The cells as text, without the spaces around them.
    columns: list[pa.Array]
    #: The cells as the file has them.
    original: Callable[[], pd.DataFrame]
    #: How many fields each of the first lines has; empty where the format has no short lines.
    widths: Sequence[int] = ()
    #: What holds unless a cell proves otherwise; see `Reading`.
    presumed: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)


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
