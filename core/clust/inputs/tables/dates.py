"""Dates and times of day, as seconds."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clust.inputs.tables.cells import matches, replace

_CLOCK = r"(?P<h>\d{1,3}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))? ?(?P<half>(?:[ap]m)?)"
#: Before a duration, as pandas, Python and PostgreSQL write it.
_DAYS = r"(?:(?P<d>-?\d{1,6}) days?,? \+?)?"
_TIME = r"(?:,?[ t]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+][\d:]{2,5}))?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_NAMED = (
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[- /]?{_MONTH}|{_MONTH} {_DAY}),?[- /]?(?:\d\d)?\d\d{_TIME}"
    rf"|{_MONTH}[- ]\d{{4}}"
)
_YEAR_FIRST = rf"[12]\d{{3}}(?:[-/.]\d\d?[-/.]\d\d?{_TIME}|[-/]\d\d)"
_DOTTED = rf"(?:\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_YEAR_LAST = rf"\d\d?[-/]\d\d?[-/](?:\d\d)?\d\d{_TIME}|{_DOTTED}"


def looks_like_date(cells: pa.Array) -> np.ndarray:
    return matches(cells, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}")


def parse_dates(cells: pa.Array) -> dict[str, np.ndarray]:
    """Seconds since 1970 in UTC with the day first and the month first; NaN for no date."""
    year_last, named = matches(cells, _YEAR_LAST), matches(cells, _NAMED)
    seconds = year_first_seconds(cells)
    seconds[named] = formatted_seconds(cells.filter(named), "mixed")
    turned = replace(cells.filter(year_last), r"^(\d+\D\d+\D)([0-6]\d)\b", r"\120\2")
    turned = replace(turned, r"^(\d+\D\d+\D)(\d\d)\b", r"\119\2")
    readings = {}
    for name, order in (("day", r"\3-\2-\1"), ("month", r"\3-\1-\2")):
        readings[name] = seconds.copy()
        readings[name][year_last] = _iso_seconds(replace(turned, r"^(\d+)\D(\d+)\D(\d+)", order))
    # Those who write dates with points put the day first, unless a cell shows otherwise.
    dotted = matches(cells, _DOTTED)
    if not (np.isnan(readings["day"]) & ~np.isnan(readings["month"]))[dotted].any():
        readings["month"][dotted] = readings["day"][dotted]
    return readings


def year_first_seconds(cells: pa.Array) -> np.ndarray:
    seconds, year_first = np.full(len(cells), np.nan), matches(cells, _YEAR_FIRST)
    seconds[year_first] = _iso_seconds(cells.filter(year_first))
    return seconds


def parse_clock(cells: pa.Array) -> np.ndarray:
    """Times of day and durations, such as 9:30 or 1:05:20, in seconds; NaN for other cells."""
    parts = pc.extract_regex(pc.utf8_lower(cells), f"^{_DAYS}{_CLOCK}$")
    days, hours, minutes, seconds = (
        replace(pc.struct_field(parts, name), "^$", "0").cast(pa.float64()).to_numpy(False)
        for name in ("d", "h", "m", "s")
    )
    half = pc.struct_field(parts, "half").fill_null("")
    hours = np.where(matches(half, ""), hours, hours % 12 + 12 * matches(half, "pm"))
    return 86_400 * days + 3600 * hours + 60 * minutes + seconds


def as_dates(seconds: np.ndarray) -> np.ndarray:
    return (seconds * 1000).round().astype("datetime64[ms]")


def _iso_seconds(cells: pa.Array) -> np.ndarray:
    """Year, month and day in that order. A lenient parser would swap a month of 13 with the day."""
    cells = replace(replace(cells, r"^(\d+)\D(\d+)[/.-](\d+),?", r"\1-\2-\3"), " ?(UTC|GMT)$", "")
    half = "(?i) ?[ap]m"
    seconds = formatted_seconds(replace(cells, half, ""), "ISO8601")
    twelve = matches(cells, r".*[ t]12:\d\d(?::[\d.]+)? ?[ap]m.*")
    return seconds + 12 * 3600 * (matches(cells, ".*pm.*").astype(int) - twelve)


def formatted_seconds(cells: pa.Array, style: str) -> np.ndarray:
    dates = pd.to_datetime(cells.to_pandas(), format=style, utc=True, errors="coerce")
    stamps = dates.dt.tz_localize(None).to_numpy().astype("datetime64[ms]")
    return (stamps - np.datetime64(0, "ms")) / np.timedelta64(1, "s")
