"""Decides whether a column of text holds numbers, dates or words, and reads it so."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clust.inputs.tables.cells import (
    GAPS,
    WORDS_FOR_NOTHING,
    Reading,
    is_among,
    matches,
    replace,
    tidy,
)
from clust.inputs.tables.dates import as_dates, looks_like_date, parse_clock, parse_dates
from clust.inputs.tables.numbers import UNIT, parse_numbers, plain_numbers

_NUMBER_DOUBT = (
    "may have decimals or thousands, and no other cell settles it. Save the numbers without "
    "thousands separators and with a fourth decimal"
)
_DATE_DOUBT = (
    "may have the day or the month first, and no other cell settles it. Write the dates as "
    "year-month-day"
)


def read_column(name: str, cells: pa.Array) -> Reading:
    if plain := plain_numbers(cells):
        return Reading(plain[0], frozenset({"point"} if plain[1] else ()))
    column = _Column(name, cells)
    return column.numbers() or column.dates() or column.clock() or Reading(column.words())


def read_words(cells: pa.Array) -> pd.Series:
    """The cells as categories, whatever they look like."""
    return _Column("", cells).words()


class _Column:
    """Works on the distinct spellings, which are often few."""

    def __init__(self, name: str, cells: pa.Array) -> None:
        encoded = cells.dictionary_encode()
        self._name = name
        self._codes = encoded.indices.to_numpy()
        self._spellings = tidy(encoded.dictionary)
        self._counts = np.bincount(self._codes)
        self._filled = ~is_among(self._spellings, GAPS + WORDS_FOR_NOTHING)

    def numbers(self) -> Reading | None:
        filled = self._spellings.filter(self._filled)
        is_code = matches(filled, r"0\d{3,}").any() and matches(filled, r"\d+").all()
        if is_code or not self._mostly(matches(self._spellings, r".{0,8}\d.*|.?inf(inity)?|.?∞")):
            return None
        readings, units = parse_numbers(self._spellings)
        parsed = np.isfinite(readings["point"]) | np.isfinite(readings["comma"])
        known = matches(units, f"|{UNIT}")
        if len(units.filter(parsed).unique()) > 1:
            # Beside other numbers, an unknown ending makes a code, such as seat 12A.
            parsed &= known
            for values in readings.values():
                values[~known] = np.nan
        if not self._mostly(parsed | np.isinf(readings["point"])):
            return None
        return self._mixed_units(units, parsed & (readings["point"] != 0)) or self._weigh(
            readings, _NUMBER_DOUBT, lambda values: values
        )

    def dates(self) -> Reading | None:
        if not self._mostly(looks_like_date(self._spellings)):
            return None
        readings = parse_dates(self._spellings)
        if not self._mostly(~np.isnan(readings["day"]) | ~np.isnan(readings["month"])):
            return None
        return self._weigh(readings, _DATE_DOUBT, as_dates)

    def clock(self) -> Reading | None:
        seconds = parse_clock(self._spellings)
        if not self._mostly(~np.isnan(seconds)):
            return None
        return Reading(seconds[self._codes], note=self._strays(seconds))

    def words(self) -> pd.Series:
        """Spellings that differ only in case or a final point become the commonest of them."""
        gaps = is_among(self._spellings, GAPS)
        others = self._spellings.filter(~gaps)
        if matches(others, r"\+").any():
            gaps &= ~matches(self._spellings, "-")
        if len(others) > 2 and matches(others, "(?-i)[A-Z][A-Za-z]?").all():
            gaps &= ~matches(self._spellings, "Na")  # North America, Namibia, sodium
        folded = replace(pc.utf8_lower(self._spellings), r"(\pL)\.$", r"\1")
        groups = folded.dictionary_encode().indices.to_numpy()
        order = np.lexsort((pc.rank(self._spellings).to_numpy(), -self._counts, groups))
        leaders = order[np.unique(groups[order], return_index=True)[1]]
        rows = pa.array(leaders[groups][self._codes], mask=gaps[self._codes])
        return self._spellings.take(rows).to_pandas()

    def _mostly(self, fits: np.ndarray) -> bool:
        """Whether the cells that do not fit are slips, rather than a sign of categories."""
        strays, fitting = self._filled & ~fits, np.count_nonzero(fits)
        if not fitting or not strays.any():
            return bool(fitting)
        if fitting > 10 and np.count_nonzero(strays) <= max(3, fitting / 10):
            return True
        return bool(self._counts[strays].sum() <= self._counts[fits].sum() / 100)

    def _mixed_units(self, units: pa.Array, parsed: np.ndarray) -> Reading | None:
        used = set(units.filter(parsed).unique().to_pylist())
        if not used & {"%", "‰", "k", "m", "bn"}:  # Only these change what a bare number means.
            used.discard("")
        if len({unit.removesuffix("s") for unit in used}) < 2:
            return None
        one, other = (self._cite(parsed & is_among(units, [unit])) for unit in sorted(used)[:2])
        return Reading(
            problem=f"Column {self._name!r} mixes units: {one} and {other}. Convert them to one"
        )

    def _weigh(
        self,
        readings: dict[str, np.ndarray],
        doubt: str,
        convert: Callable[[np.ndarray], np.ndarray],
    ) -> Reading:
        """Choose between two conventions, as far as the column's own cells allow."""
        (name, one), (rival, other) = readings.items()
        options = {
            name: np.where(np.isnan(one), other, one),
            rival: np.where(np.isnan(other), one, other),
        }
        fails = {name: np.isnan(one), rival: np.isnan(other)}
        proves = frozenset(
            winner
            for winner, loser in ((name, rival), (rival, name))
            if (fails[loser] & ~fails[winner]).any()
        )
        unsure = ~fails[name] & ~fails[rival] & (one != other)
        reading = Reading(proves=proves, note=self._strays(options[name]))
        if len(proves) == 1 or not unsure.any():
            values = options[rival if rival in proves else name]
            return dataclasses.replace(reading, values=convert(values)[self._codes])
        rivals = {key: convert(values)[self._codes] for key, values in options.items()}
        telling = np.isfinite(options[name]) & (options[name] != 0)
        ratios = options[name][telling] / options[rival][telling]
        return dataclasses.replace(
            reading,
            # A column that contradicts itself cannot be settled by another.
            rivals={} if proves else rivals,
            harmless=not proves and bool(np.allclose(ratios, ratios[0], rtol=1e-12, atol=0)),
            problem=f"In column {self._name!r}, {self._cite(unsure)} {doubt}",
        )

    def _strays(self, values: np.ndarray) -> str:
        strays = self._filled & np.isnan(values)
        if not strays.any():
            return ""
        return (
            f"In column {self._name!r}, cells unlike the rest count as blank: "
            f"{self._counts[strays].sum()}, starting with {self._cite(strays)}."
        )

    def _cite(self, spellings: np.ndarray) -> str:
        row = int(spellings[self._codes].argmax())
        return f"{self._spellings[self._codes[row]].as_py()[:40]!r} (row {row}, counting from 0)"
