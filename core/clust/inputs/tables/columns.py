"""Decides whether a column of text holds numbers, dates or words, and reads it so."""

from __future__ import annotations

import dataclasses
import re
import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clust.errors import InputError
from clust.inputs.tables.cells import (
    GAPS,
    WORDS_FOR_NOTHING,
    Reading,
    is_among,
    matches,
    replace,
    tidy,
)
from clust.inputs.tables.dates import (
    as_dates,
    formatted_seconds,
    looks_like_date,
    parse_clock,
    parse_dates,
    year_first_seconds,
)
from clust.inputs.tables.numbers import (
    UNIT,
    VECTOR_START,
    parse_numbers,
    parse_vectors,
    plain_numbers,
)
from clust.inputs.tables.roles import NUMERIC_TYPES, ColumnType

_KINDS = {"category": "words", "order": "words", "date": "dates", "text": "text"}
_NUMBER_DOUBT = (
    "may have decimals or thousands, and no other cell settles it. Name the decimal mark with "
    "--column {0}=number:point or number:comma"
)
_DATE_DOUBT = (
    "may have the day or the month first, and no other cell settles it. Give the format, as in "
    "--column {0}=date:%d/%m/%Y"
)


def read_column(name: str, cells: pa.Array, given: ColumnType, memo: Mapping[str, Any]) -> Reading:
    """As the user declared, else as the fitted rows were read (`memo`), else as the cells look."""
    kind = "numbers" if given.kind in NUMERIC_TYPES else _KINDS.get(given.kind, memo.get("kind"))
    if kind == "text":
        return _text(cells)
    if kind in (None, "numbers") and not given.form and (plain := plain_numbers(cells)):
        return Reading(plain[0], frozenset({"point"} if plain[1] else ()), memo={"kind": "numbers"})
    if kind in (None, "vectors") and (vectors := _vectors(name, cells)):
        return vectors
    column = _Column(name, cells, memo, is_forced=bool(given.kind or memo.get("strays")))
    if kind == "words":
        return column.words()
    if kind == "dates" and given.form:
        found = column.dates_as(given.form)
    elif kind == "dates" and given.kind:
        found = column.dates()
    elif given.kind:
        found = column.numbers(given.form) or column.clock()
    else:
        found = column.numbers() or column.dates() or column.clock()
    if not found and given.kind and not column.is_blank:
        return Reading(problem=column.misfit(given))
    return found or (_text(cells) if not kind and column.is_prose else column.words())


def read_words(cells: pa.Array) -> pd.Series:
    """The cells as categories, whatever they look like."""
    return _Column("", cells, {}).words().values


def _text(cells: pa.Array) -> Reading:
    blank = pa.scalar(None, cells.type)
    return Reading(
        pc.if_else(is_among(cells, GAPS), blank, cells).to_pandas(), memo={"kind": "text"}
    )


def _vectors(name: str, cells: pa.Array) -> Reading | None:
    first = next((text for cell in cells if (text := cell.as_py()).lower() not in GAPS), "")
    if not re.match(VECTOR_START, first):
        return None
    if (values := parse_vectors(cells)) is not None:
        return Reading(values, memo={"kind": "vectors"})
    if not re.search(r"\d\.?,?\s+\.\.\.,?\s+[-\d]", first):
        return None
    return Reading(
        problem=f"The vectors in column {name!r} were cut short with '...' when they were saved. "
        "Save them as lists or as Parquet"
    )


class _Column:
    """Works on the distinct spellings, which are often few."""

    def __init__(
        self, name: str, cells: pa.Array, memo: Mapping[str, Any], is_forced: bool = False
    ) -> None:
        encoded = cells.dictionary_encode()
        self._name, self._memo = name, memo
        #: Whether any number of cells may be unlike the rest.
        self._is_forced = is_forced
        self._codes = encoded.indices.to_numpy()
        self._spellings = tidy(encoded.dictionary)
        self._counts = np.bincount(self._codes)
        self._filled = ~is_among(self._spellings, GAPS + WORDS_FOR_NOTHING)

    @property
    def is_blank(self) -> bool:
        return not self._filled.any()

    @property
    def is_prose(self) -> bool:
        spaces = pc.count_substring(self._spellings, " ").to_numpy()
        return bool(len(spaces) > len(self._codes) / 2 and np.median(spaces) >= 2)

    def misfit(self, given: ColumnType) -> str:
        wanted = f"dates as {given.form}" if "%" in given.form else f"a {given.kind}"
        return f"Column {self._name!r} does not hold {wanted}: {self._cite(self._filled)}. Mend it"

    def numbers(self, mark: str = "") -> Reading | None:
        was_numbers = self._memo.get("kind") == "numbers"
        if was_numbers and (self.is_blank or (self._is_forced and not self._has_digits())):
            blank = np.full(len(self._spellings), np.nan)
            return Reading(blank[self._codes], note=self._strays(blank))
        if not self._has_digits() or not (was_numbers or self._is_forced or self._is_no_code()):
            return None
        readings, units = parse_numbers(self._spellings)
        if mark:
            readings = dict.fromkeys(readings, readings[mark])
        parsed = np.isfinite(readings["point"]) | np.isfinite(readings["comma"])
        known = matches(units, f"|{UNIT}")
        if len(units.filter(parsed).unique()) > 1 or (was_numbers and not self._memo.get("unit")):
            # Beside other numbers, an unknown ending makes a code, such as seat 12A.
            parsed &= known
            for values in readings.values():
                values[~known] = np.nan
        if not self._mostly(parsed | np.isinf(readings["point"])):
            return None
        used = parsed & (readings["point"] != 0)
        unit = max(units.filter(used).unique().to_pylist(), default="")
        memo = {"kind": "numbers"} | ({"unit": unit} if unit else {})
        return self._mixed_units(units, used) or self._weigh(readings, _NUMBER_DOUBT, memo)

    def _has_digits(self) -> bool:
        return self._mostly(matches(self._spellings, r".{0,8}\d.*|.?inf(inity)?|.?∞"))

    def _is_no_code(self) -> bool:
        filled = self._spellings.filter(self._filled)
        return not (matches(filled, r"0\d{3,}").any() and matches(filled, r"\d+").all())

    def dates(self) -> Reading | None:
        if not self._mostly(looks_like_date(self._spellings)):
            return None
        readings = parse_dates(self._spellings)
        if not self._mostly(~np.isnan(readings["day"]) | ~np.isnan(readings["month"])):
            return None
        return self._weigh(readings, _DATE_DOUBT, {"kind": "dates"})

    def dates_as(self, form: str) -> Reading | None:
        """In the user's format, or year first, as a spreadsheet hands over its real dates."""
        try:
            seconds = formatted_seconds(self._spellings, form)
        except ValueError as error:
            raise InputError(
                f"The date format of column {self._name!r} is faulty: {error}"
            ) from None
        if (self._filled & np.isnan(seconds)).any():
            seconds = np.where(np.isnan(seconds), year_first_seconds(self._spellings), seconds)
        fits = ~np.isnan(seconds)
        if self._counts[fits].sum() < 0.9 * self._counts[self._filled].sum():
            self._filled &= ~fits
            return None
        memo = {"kind": "dates"}
        return Reading(as_dates(seconds)[self._codes], note=self._strays(seconds), memo=memo)

    def clock(self) -> Reading | None:
        seconds = parse_clock(self._spellings)
        if not self._mostly(~np.isnan(seconds)):
            return None
        return Reading(seconds[self._codes], note=self._strays(seconds), memo={"kind": "clock"})

    def words(self) -> Reading:
        """Spellings that differ only in case or a final point become the commonest of them."""
        marks = is_among(self._spellings, GAPS)
        gaps = marks & ~is_among(self._spellings, self._memo.get("words", ()))
        others = self._spellings.filter(~marks)
        if matches(others, r"\+").any():
            gaps &= ~matches(self._spellings, "-")
        if len(others) > 2 and matches(others, "(?-i)[A-Z][A-Za-z]?").all():
            gaps &= ~matches(self._spellings, "Na")  # North America, Namibia, sodium
        lower = pc.utf8_lower(self._spellings)
        groups = replace(lower, r"([^\d\s.])\.$", r"\1").dictionary_encode().indices.to_numpy()
        order = np.lexsort((pc.rank(self._spellings).to_numpy(), -self._counts, groups))
        leaders = order[np.unique(groups[order], return_index=True)[1]]
        rows = pa.array(leaders[groups][self._codes], mask=gaps[self._codes])
        kept = lower.filter(marks & ~gaps).to_pylist()
        memo = {"kind": "words"} | ({"words": kept} if kept else {})
        return Reading(self._spellings.take(rows).to_pandas(), memo=memo)

    def _mostly(self, fits: np.ndarray) -> bool:
        """Whether the cells that do not fit are slips, rather than a sign of categories."""
        strays, fitting = self._filled & ~fits, np.count_nonzero(fits)
        if not fitting or not strays.any() or self._is_forced:
            return bool(fitting)
        if fitting > 10 and np.count_nonzero(strays) <= max(3, fitting / 10):
            return True
        return bool(self._counts[strays].sum() <= self._counts[fits].sum() / 100)

    def _mixed_units(self, units: pa.Array, parsed: np.ndarray) -> Reading | None:
        used = set(units.filter(parsed).unique().to_pylist())
        if not used & {"%", "‰", "k", "m", "bn"}:  # Only these change what a bare number means.
            used.discard("")
        stems = {unit.removesuffix("s") for unit in used}
        if len(stems) < 2:
            fitted = self._memo.get("unit", "")
            if not (fitted and stems - {"", fitted.removesuffix("s")}):
                return None
            return Reading(
                problem=f"Column {self._name!r} was fitted in {fitted}, but now holds "
                f"{self._cite(parsed)}. Convert it"
            )
        one, other = (self._cite(parsed & is_among(units, [unit])) for unit in sorted(used)[:2])
        return Reading(
            problem=f"Column {self._name!r} mixes units: {one} and {other}. Convert them to one"
        )

    def _weigh(
        self,
        readings: dict[str, np.ndarray],
        doubt: str,
        memo: dict[str, Any],
    ) -> Reading:
        """Choose between two conventions, as far as the column's own cells allow."""
        (name, one), (rival, other) = readings.items()
        convert = as_dates if memo["kind"] == "dates" else np.asarray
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
        reading = Reading(proves=proves, note=self._strays(options[name]), memo=memo)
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
            problem=f"In column {self._name!r}, {self._cite(unsure)} "
            + doubt.format(shlex.quote(self._name)),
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
