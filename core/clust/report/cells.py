"""The cells of every row on the page, a column at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from clust.escaping import printable
from clust.linalg import spaced_rows

_MOST_BYTES, _MOST_COLUMNS, _FEWEST_COLUMNS = 12_000_000, 300, 4
#: Long texts share this much, and keep at least this many characters each.
_TEXT_BYTES, _SHORTEST_CUT = 8_000_000, 60
#: Cells of this many words, as a rule, are to be read rather than compared.
_PROSE_WORDS = 5
_SAMPLE = 200


def cells_content(frame: pd.DataFrame, shown: np.ndarray, telling: Sequence[str]) -> dict[str, Any]:
    """As many columns as fit: the one that a row is known by, those in `telling`, then the rest."""
    names = [cell_text(name) for name in frame]
    sample = frame.iloc[spaced_rows(np.arange(len(frame)), _SAMPLE)]
    prose = _prose_columns(sample)
    captions = [*[at for at in _naming_columns(sample) if at not in prose][:1], *prose[:1]]
    mentions = Counter(telling)
    ranked = sorted(range(len(names)), key=lambda at: (at not in captions, -mentions[names[at]]))
    longest = max(_SHORTEST_CUT, _TEXT_BYTES // (len(shown) * max(len(prose), 1)))
    columns: dict[int, dict[str, Any]] = {}
    size, is_cut = 0, False
    for rank, at in enumerate(ranked[:_MOST_COLUMNS]):
        column, own_size, was_cut = _column(frame.iloc[shown, at], longest)
        if (size := size + own_size) > _MOST_BYTES and rank >= _FEWEST_COLUMNS:
            break
        is_cut |= was_cut
        roles = {"isCaption": at in captions, "isProse": at in prose}
        columns[at] = {"name": names[at], "rank": rank, **roles, **column}
    return {
        "columns": [columns[at] for at in sorted(columns)],
        "isCut": is_cut or len(columns) < len(names),
    }


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, np.ndarray | list | tuple):
        return f"[{len(cell):,} values]"
    if pd.isna(cell):
        return ""
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    return printable(str(cell))


def _column(cells: pd.Series, longest: int) -> tuple[dict[str, Any], int, bool]:
    """Its distinct values and, if they repeat, each row's; about its bytes; whether it was cut."""
    try:
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    except TypeError:
        codes, distinct = pd.factorize(cells.map(cell_text))
    is_cut = False
    if cells.dtype.kind in "iuf":
        values = _numbers(distinct)
    else:
        texts = list(map(cell_text, distinct.tolist()))
        values = [text if len(text) <= longest else f"{text[:longest]}\u2026" for text in texts]
        is_cut = values != texts
    some = [str(value) for value in values[:: max(1, len(values) // _SAMPLE)]]
    size = sum(len(text.encode()) + 3 for text in some) * len(values) // len(some)
    column = {"values": values, "length": int(np.quantile(list(map(len, some)), 0.9)) + 1}
    if len(values) == len(cells):
        return column, size, is_cut
    return column | {"codes": codes.tolist()}, size + len(cells) * len(f"{len(values)},"), is_cut


def _numbers(distinct: pd.Index) -> list[Any]:
    """As written where that is short, and else to six digits. Text where JSON would lose them."""
    values = distinct.to_numpy(np.float64, na_value=np.nan)
    is_plain = (np.abs(values) < 2**53) & ((np.abs(values) > 1e-9) | (values == 0))
    plain = np.where(is_plain, values, 0)
    magnitude = np.floor(np.log10(np.abs(plain), out=np.zeros(len(plain)), where=plain != 0))

    def rounded(digits: int) -> np.ndarray:
        scale = 10 ** np.maximum(digits - 1 - magnitude, 0)
        return np.rint(plain * scale) / scale

    short = plain if np.array_equal(rounded(12), plain) else rounded(6)
    found = (short if (short % 1).any() else short.astype(np.int64)).tolist()
    for at in np.flatnonzero(~is_plain).tolist():
        found[at] = cell_text(distinct[at])
    return found


def _prose_columns(sample: pd.DataFrame) -> list[int]:
    """The wordiest first."""
    words = {
        at: np.mean(
            [len(cell.split()) if isinstance(cell, str) else 0 for cell in sample.iloc[:, at]]
        )
        for at, kind in enumerate(sample.dtypes)
        if kind.kind == "O"
    }
    return sorted((at for at in words if words[at] >= _PROSE_WORDS), key=lambda at: -words[at])


def _naming_columns(sample: pd.DataFrame) -> list[int]:
    """Those that tell rows apart: text, and then a first column of whole numbers."""
    found = [at for at, kind in enumerate(sample.dtypes) if kind.kind == "O"]
    first = sample.iloc[:, 0]
    if first.dtype.kind in "iuf" and (first % 1 == 0).all():
        found.append(0)
    return [at for at in found if sample.iloc[:, at].map(cell_text).nunique() > 0.9 * len(sample)]
