"""Columns that come with a type: those of data frames, and of files that hold one."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from clust.errors import InputError
from clust.inputs.tables.cells import spell, text_array
from clust.inputs.tables.columns import read_words

#: Text that has yet to be read, or finished values.
Cells: TypeAlias = "pa.Array | np.ndarray | pd.Series"


def frame_text(column: pd.Series) -> pa.Array:
    """Any column as the text that a file would hold."""
    return spell(column.astype(object).where(column.notna(), None))


def frame_cells(column: pd.Series) -> Cells:
    """A column in the types that a file's column ends in. A list per row gives a 2-D array."""
    kind = column.dtype.kind
    if kind == "c":
        raise InputError(f"Column {column.name!r} holds complex numbers.")
    if kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    if kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[ms]")
    if kind == "m":
        return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    if isinstance(column.dtype, pd.StringDtype):
        return pc.utf8_trim_whitespace(text_array(column))
    if isinstance(column.dtype, pd.CategoricalDtype):
        return read_words(
            spell([None, *column.cat.categories]).take(column.cat.codes.to_numpy(int) + 1)
        )
    present = column.notna().to_numpy()
    if present.any() and types.is_list_like(column.iloc[present.argmax()]):
        try:
            vectors = np.array(column[present].tolist(), dtype=np.float64)
        except (TypeError, ValueError):
            return read_words(spell(column))
        values = np.full((len(column), vectors[0].size), np.nan)
        values[present] = vectors.reshape(len(vectors), -1)
        return values
    return spell(column)
