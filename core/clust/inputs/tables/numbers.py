"""Numbers as people write them: grouped, with a decimal comma, a currency or a unit."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clust.inputs.tables.cells import GAPS, is_among, matches, replace
from clust.threads import map_ordered

_CURRENCY = r"(?:us|[acr])?\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|kr|zł"
UNIT = (
    rf"{_CURRENCY}|%|‰|°[cf]?|[kcmμn]?m[23]?|[kmμ]?g|[mdc]?l|[mμn]?s|sec|min|h|hrs?|days?|weeks?"
    r"|months?|years?|yrs?|in|ft|mi|lbs?|oz|[kmg]?hz|[kmgt]b|k?wh?|k?cal|km/h|m/s|mph|hp|ppm|k|bn"
)
_EXPONENT = r"(?:e[-+]?\d+)?"
_PLAIN = rf"-?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+){_EXPONENT}"
#: The start of a list of numbers, and all that may stand around and between them. A half-open
#: interval is none, and without brackets it takes eight numbers with decimals.
VECTOR_START = (
    r"(?!(?:\([^,]*,[^,]*\]|\[[^,]*,[^,]*\))$)"
    r"(?:array\(|tensor\()?[\[({]+\s*(?:np\.\w+\()?(?:[-+.\d]|nan)"
    r"|(?=.*\.)(?:[-+.\de]+[,;\s]+){7}[-+.\d]"
)
_WRAPPING = r"array\(|tensor\(|np\.\w+\(|(?:dtype|device)=[\w.:']+|shape=\([\d, ]*\)|[\[\](){},;]"
_PARTS = (
    rf"(?i)^[<>≤≥~≈=]* ?(?P<sign>[-+(]?) ?(?P<before>(?:{_CURRENCY})?) ?(?P<inner>[-(]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,' \x{{2019}}]*\d)?\.?{_EXPONENT}) ?(?P<trailing>[-+)]?) ?"
    r"(?P<after>(?:[\pL\p{Sc}%‰°][\pL/]{0,9}[23]?)?)\)?$"
)


def plain_numbers(cells: pa.Array) -> tuple[np.ndarray, bool] | None:
    """`plain_columns` for one column: its values and whether it has decimals, or None."""
    values, is_plain, has_decimals = plain_columns([cells], len(cells), 1)
    return (values[0], bool(has_decimals[0])) if is_plain[0] else None


def plain_columns(
    pieces: Iterable[pa.Array], n_rows: int, width: int, mark: str = "."
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The quick way for numbers as programs write them, given row by row in pieces.

    Returns the values (width, n_rows), which columns are such, and which have decimals. A column
    whose marks might all part thousands is not plain.
    """

    def read(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        cells = pc.ascii_trim_whitespace(cells)
        plain = matches(cells, _PLAIN.replace(r"\.", f"[{mark}]"))
        is_other = ~plain
        is_other[~plain] = ~is_among(cells.filter(~plain), GAPS)
        values = _floats(cells if mark == "." else pc.replace_substring(cells, mark, "."), plain)
        point = pc.find_substring(cells, mark).to_numpy()
        pointed = plain & (point >= 0)
        decimals = pc.binary_length(cells).to_numpy() - point - 1
        might_group = (decimals == 3) & (np.abs(values) >= 1) & (np.abs(values) < 1000)
        found = np.reshape([is_other, pointed, pointed & ~might_group], (3, -1, width))
        return values.reshape(-1, width).T, np.logical_or.reduce(found, axis=1)

    values, found, start = np.empty((width, n_rows)), np.zeros((3, width), bool), 0
    for part, own in map_ordered(read, pieces):
        values[:, start : start + part.shape[1]] = part
        found, start = found | own, start + part.shape[1]
    has_other, has_decimals, is_proven = found
    return values, ~has_other & (is_proven | ~has_decimals), has_decimals


def parse_vectors(cells: pa.Array) -> np.ndarray | None:
    """Equally long lists of numbers, as Python, NumPy, JSON or SQL print them; NaN for a blank."""
    present = ~is_among(cells, GAPS)
    bare = replace(cells.filter(present), _WRAPPING, " ")
    lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(bare))
    widths, numbers = pc.list_value_length(lists).to_numpy(), lists.flatten()
    if widths.min() != widths.max() or widths[0] < 2:
        return None
    if not matches(numbers, rf"[-+]?(?:\d+\.?\d*|\.\d+){_EXPONENT}|nan|-?inf").all():
        return None
    values = np.full((len(cells), widths[0]), np.nan)
    values[present] = numbers.cast(pa.float64()).to_numpy().reshape(len(widths), -1)
    return values


def parse_numbers(cells: pa.Array) -> tuple[dict[str, np.ndarray], pa.Array]:
    """The values under each decimal mark, NaN where a cell is no number; and each cell's unit."""
    parts = pc.extract_regex(replace(cells, "[\u2212\u2013]", "-"), _PARTS)
    sign, before, inner, digits, trailing, after = (
        pc.struct_field(parts, [at]).fill_null("") for at in range(6)
    )
    nothing = pa.scalar("", digits.type)
    units = pc.utf8_lower(pc.binary_join_element_wise(before, after, nothing))
    negative = matches(pc.binary_join_element_wise(sign, inner, trailing, nothing), ".*[-(].*")
    factor = np.where(negative, -1.0, 1.0) / np.where(is_among(units, ["%"]), 100, 1)
    infinite = matches(cells, r"[-+]?(?:inf|infinity|∞)")
    infinity = np.where(matches(cells, "-.*"), -np.inf, np.inf)
    readings = {}
    for name, mark, group in (("point", ".", ","), ("comma", ",", ".")):
        gap = rf"[{group}' \x{{2019}}]"
        whole = rf"\d*|[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}"
        valid = matches(digits, rf"(?:{whole})(?:[{mark}]\d*)?{_EXPONENT}") & ~matches(digits, "")
        bare = pc.replace_substring(replace(digits, gap, ""), mark, ".")
        readings[name] = np.where(infinite, infinity, _floats(bare, valid) * factor)
    return readings, units


def _floats(cells: pa.Array, valid: np.ndarray) -> np.ndarray:
    values = np.full(len(cells), np.nan)
    values[valid] = cells.filter(valid).cast(pa.float64()).to_numpy()
    return values
