"""What all kinds of cell share: their spelling, the marks for a gap, and rival readings."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

#: A gap in any column, in lower case.
GAPS = (
    *("", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat"),
    *("null", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
#: A gap among numbers or dates; among words, each is a category.
WORDS_FOR_NOTHING = ("none", "nil", "missing", "unknown", "n.d.", "nd", "tbd")


@dataclass(frozen=True)
class Reading:
    """One column, read.

    Numbers have a decimal ``point`` or ``comma``, and dates put the ``day`` or the ``month``
    first. A column may prove such a convention, or fit both and be left with two `rivals`.
    """

    values: Any = None
    proves: frozenset[str] = frozenset()
    rivals: dict[str, np.ndarray] = field(default_factory=dict)
    #: Whether the rivals differ only as units do.
    harmless: bool = False
    #: The message for the user, if the column is needed and has no `values`.
    problem: str = ""
    note: str = ""
    #: What new rows need, to be read alike: ``kind``, and any ``unit``, ``strays`` or ``words``.
    memo: dict[str, Any] = field(default_factory=dict)


def text_array(column: pd.Series) -> pa.Array:
    """A column of strings as one Arrow array, with "" for a gap."""
    array = pa.array(column, pa.large_string(), from_pandas=True)
    return (array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array).fill_null("")


def spell(cells: Iterable[Any]) -> pa.Array:
    """Python objects as the text that reads back as them."""
    return pa.array(map(_spell, cells), pa.large_string())


def _spell(cell: Any) -> str:
    if isinstance(cell, float | np.floating | Decimal):
        text = str(cell).removesuffix(".0")
        # A fourth decimal keeps 1.234 from passing for a thousand.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if cell is None:
        return ""
    return str(cell).strip().encode(errors="backslashreplace").decode()


def tidy(cells: pa.Array) -> pa.Array:
    """Cells without the differences that a reader does not see, such as wide or odd spaces."""
    exotic = pc.invert(pc.string_is_ascii(cells))
    if pc.any(exotic).as_py():
        plain = [unicodedata.normalize("NFKC", cell) for cell in cells.filter(exotic).to_pylist()]
        cells = pc.replace_with_mask(cells, exotic, pa.array(plain, cells.type))
    cells = replace(cells, r"\x1b\[[0-9;]*m|[\x00\x{200b}\x{200e}\x{200f}\x{feff}]", "")
    return pc.utf8_trim_whitespace(replace(cells, r"\s\s+|[\t\n\r]", " "))


def is_among(cells: pa.Array, words: Iterable[str]) -> np.ndarray:
    found = pc.is_in(pc.utf8_lower(cells), pa.array(words, cells.type))
    return found.to_numpy(zero_copy_only=False)


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$")
    return found.to_numpy(zero_copy_only=False)


def replace(cells: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(cells, pattern, replacement)
