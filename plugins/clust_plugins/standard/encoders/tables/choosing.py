"""Which columns are of use."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from clust import Context, InputError
from clust.errors import listed
from clust_plugins.standard.encoders.tables.categories import MAX_CATEGORIES
from clust_plugins.standard.encoders.tables.column import Column, distinct_rows

#: Values that come this often on average are categories, however many there are.
_REPEATS = 10
_THING = (
    "account|booking|case|client|customer|employee|invoice|item|member|order|part|patient|"
    "product|record|sample|serial|student|subject|ticket|transaction|user"
)
_IDENTIFIER = re.compile(
    r"(?i:^id[\W_]|(^|[\W_])(id|[gu]uid|zip|(zip|post|postal).?code|phone)$)|[a-z]I[dD]$"
    rf"|(?i:^({_THING})[\W_]*(#|no\.?|nr\.?|key|ref)$)"
)
#: Names that mean an identifier only where no value repeats.
_ROW_NAME = re.compile(
    rf"(?i)(#|no\.?|nr\.?|row|key|idx|index|unnamed: 0|sku|({_THING})[\W_]*(num|number|code))$"
)
#: Names that mean one only where, besides, all values have as many digits.
_CODE_NAME = re.compile(
    rf"(?i:^({_THING})$|(#|[\W_](no\.?|nr\.?|number|code|key|ref))$)|[a-z](No|Nr|Number|Code)$"
)
#: A price list or a series of doses can rise as evenly as a counter.
_MEASURE_NAME = re.compile(
    r"(?i)(^|[\W_])(age|amount|cost|dose|height|income|length|mass|price|quantity|salary|score|"
    r"size|temperature|weight|width)s?($|[\W_])"
)


def choose(columns: list[Column], chosen: Collection[str], context: Context) -> list[Column]:
    """The columns to use. Those that the user has `chosen` need only vary."""
    distinct = distinct_rows(columns)
    rows = len(columns[0].values) if columns else 0
    reasons = [_reason_to_drop(column, column.name in chosen, rows) for column in distinct]
    if all(reasons):
        # With nothing else to go by, a counter or a handful of repeated names is the data.
        reasons = [
            _reason_to_drop(d, _is_last_resort(c), rows)
            for d, c in zip(distinct, columns, strict=True)
        ]
    dropped = defaultdict(list)
    for column, reason in zip(columns, reasons, strict=True):
        if reason:
            dropped[reason].append(column.name)
    summary = "; ".join(f"{listed(names)} ({reason})" for reason, names in dropped.items())
    used = [column for column, reason in zip(columns, reasons, strict=True) if not reason]
    texts = [c.name for c, why in zip(columns, reasons, strict=True) if why and _is_text(c)]
    hint = texts and f"To cluster by text, give --columns {shlex.quote(texts[0])} --encoder text."
    if not used and len(distinct[0].values) > 1:
        remedy = hint or "Add numbers, dates or categories."
        raise InputError(f"No column can be clustered by: {summary}. {remedy}")
    if dropped:
        context.note(f"Columns left out: {summary}.")
    if hint:
        context.note(hint)
    return used


def _is_text(column: Column) -> bool:
    if column.levels is None or len(column.levels) < 10:
        return False
    some = column.levels[:: len(column.levels) // 100 + 1]
    return bool(np.mean([len(re.findall(r"\b[a-z]{2,}", level)) for level in some]) >= 3)


def _is_last_resort(column: Column) -> bool:
    """Whether this column, with all its rows, will do where no other does."""
    values, total = np.unique(column.present()), len(column.present())
    if len(values) <= max(min(MAX_CATEGORIES, total / 2), total / _REPEATS):
        return True
    return column.levels is None and not _is_named_identifier(column.name, values, total)


def _reason_to_drop(column: Column, chosen: bool, rows: int) -> str | None:
    """Why a column of the distinct ones of `rows` is of no use. A `chosen` one need only vary."""
    present = np.sort(column.present())
    values, total = (
        present[np.append(True, present[1:] != present[:-1])[: len(present)]],
        len(present),
    )
    if len(values) < 2:
        return "constant" if total else "empty"
    if chosen:
        return None
    is_unique = len(values) == total
    if column.kind == "categories":
        counts = np.bincount(present.astype(np.intp))
        is_scattered = is_unique or len(values) > max(10, total / 2)
        # Beside columns of few values, the rows of a real category are mostly repeats.
        is_rare = rows * total / len(column.values) < _REPEATS * len(values)
        if is_scattered or (is_rare and np.sort(counts)[-MAX_CATEGORIES:].sum() < total / 2):
            return "identifier or free text"
    elif _is_named_identifier(column.name, values, total):
        return "identifier"
    elif is_unique and total >= 8 and not _MEASURE_NAME.search(column.name):
        # Measurements never fill their range this evenly without a repeat.
        slots = (values[-1] - values[0]) / np.diff(values).min()
        if slots < (total - 1) * (2 if total >= 30 else 1) + 0.25:
            return "counts the rows"
    return None


def _is_named_identifier(name: str, values: np.ndarray, total: int) -> bool:
    """`values` are the distinct ones, sorted, of `total`."""
    if not len(values) or values[0] % 1 or (values % 1).any():
        return False
    if len(values) < total:
        return len(values) > 2 and bool(_IDENTIFIER.search(name))
    is_code = values[0] >= 1000 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    return bool(
        _IDENTIFIER.search(name) or _ROW_NAME.match(name) or (is_code and _CODE_NAME.search(name))
    )
