"""Numbers as people write them: grouped, with a decimal comma, a currency or a unit."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clust.inputs.tables.cells import GAPS, is_among, matches, replace

_CURRENCY = r"(?:us|[acr])?\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|kr|zł"
UNIT = (
    rf"{_CURRENCY}|%|‰|°[cf]?|[kcmμn]?m[23]?|[kmμ]?g|[mdc]?l|[mμn]?s|sec|min|h|hrs?|days?|weeks?"
    r"|months?|years?|yrs?|in|ft|mi|lbs?|oz|[kmg]?hz|[kmgt]b|k?wh?|k?cal|km/h|m/s|mph|hp|ppm|k|bn"
)
_EXPONENT = r"(?:e[-+]?\d+)?"
_PLAIN = rf"-?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+){_EXPONENT}"
_PARTS = (
    rf"(?i)^[<>≤≥~≈=]* ?(?P<sign>[-+(]?) ?(?P<before>(?:{_CURRENCY})?) ?(?P<inner>[-(]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,' \x{{2019}}]*\d)?\.?{_EXPONENT}) ?(?P<trailing>[-+)]?) ?"
    r"(?P<after>(?:[\pL\p{Sc}%‰°][\pL/]{0,9}[23]?)?)\)?$"
)


def plain_numbers(cells: pa.Array) -> tuple[np.ndarray, bool] | None:
    """The quick way for a column as programs write it: its values, and whether it has decimals.

    None for any other column, and for one whose points might all mark thousands.
    """
    plain = matches(cells, _PLAIN)
    if not plain.all() and not is_among(cells.filter(~plain).unique(), GAPS).all():
        return None
    values = _floats(cells, plain)
    point = pc.find_substring(cells, ".").to_numpy()
    pointed = plain & (point >= 0)
    decimals = pc.binary_length(cells).to_numpy() - point - 1
    might_group = (decimals == 3) & (np.abs(values) >= 1) & (np.abs(values) < 1000)
    if pointed.any() and might_group[pointed].all():
        return None
    return values, bool(pointed.any())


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
