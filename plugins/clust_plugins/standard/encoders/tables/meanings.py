"""What a column's name and values reveal: an order, a circle, a place on the globe."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

import numpy as np

from clust import ColumnType, Table
from clust_plugins.standard.encoders.tables.column import Column, Rule

#: Scales from least to most. Words between the same commas rank alike.
_SCALES = (
    "none|no|zero, very low|lowest|minimal, low|lower, lower middle|medium low|low medium, "
    "medium|med|mid|middle|moderate|average|normal, upper middle|medium high, high|higher|upper, "
    "very high|highest|urgent, extreme|critical",
    "xxs, xs|extra small|x small|tiny|very small, s|small, m|medium, l|large|big, "
    "xl|extra large|x large|very large, xxl|2xl|huge, xxxl|3xl",
    "terrible|awful|very poor|very bad|worst, poor|bad, below average, "
    "fair|average|ok|okay|neutral|satisfactory, above average, good, very good|great, "
    "excellent|premium|best, outstanding|ideal|perfect",
    "strongly disagree|completely disagree, disagree, somewhat disagree|slightly disagree, "
    "neutral|neither|neither agree nor disagree|undecided, somewhat agree|slightly agree, agree, "
    "strongly agree|completely agree",
    *(
        f"very {bad}|extremely {bad}, {bad}, somewhat {bad}|slightly {bad}, neutral|neither, "
        f"somewhat {good}|slightly {good}, {good}, very {good}, extremely {good}"
        for bad, good in (
            ("dissatisfied", "satisfied"),
            ("unsatisfied", "satisfied"),
            ("unlikely", "likely"),
            ("unhappy", "happy"),
            ("unimportant", "important"),
            ("negative", "positive"),
            ("easy", "hard"),
            ("easy", "difficult"),
        )
    ),
    "never, almost never|very rarely, rarely|seldom, occasionally, sometimes, "
    "often|frequently|regularly, very often|usually|almost always, always",
    "never, yearly|annually, quarterly, monthly, fortnightly|biweekly, weekly, daily, hourly",
    "not at all, slightly|a little, somewhat|moderately, very|a lot|very much, extremely",
    "none|absent|normal, slight|minor|mild, moderate, major|serious|severe, very severe|critical",
    "freezing, cold, cool, mild|lukewarm, warm, hot, very hot",
    "very short, short, medium|average, long|tall, very long|very tall",
    "very slow|very light|very weak, slow|light|weak, medium|moderate, fast|heavy|strong, "
    "very fast|very heavy|very strong",
    "none|basic|standard, bronze, silver, gold, platinum, diamond",
    "free, basic|starter|lite, standard, plus, pro|premium|professional, business, enterprise",
    "novice, beginner, intermediate, advanced, expert",
    "intern, entry|entry level|junior, mid|mid level, senior, lead|manager, director, executive",
    "freshman, sophomore, junior, senior",
    "infant|baby, toddler, child, teen|teenager|adolescent, young|young adult, adult, "
    "middle aged|middle age, senior|old|elderly",
    "none|no education, primary|elementary|basic, middle school, secondary|high school, "
    "some college, associate|associates, college|bachelor|bachelors|undergraduate|graduation, "
    "master|masters|graduate|postgraduate, phd|doctorate|doctoral",
    "first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth",
    "zero|none, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve",
    "i, ii, iii, iv, v, vi",
    "month to month|monthly, quarterly, one year|annual|yearly, two year|two years, three year",
)
_CIRCLES = (
    "monday|mon, tuesday|tue|tues, wednesday|wed, thursday|thu|thur|thurs, friday|fri, "
    "saturday|sat, sunday|sun",
    "january|jan, february|feb, march|mar, april|apr, may, june|jun, july|jul, august|aug, "
    "september|sep|sept, october|oct, november|nov, december|dec",
    "spring, summer, autumn|fall, winter",
    "morning, afternoon, evening, night",
    "n|north, nne, ne|northeast|north east, ene, e|east, ese, se|southeast|south east, sse, "
    "s|south, ssw, sw|southwest|south west, wsw, w|west, wnw, nw|northwest|north west, nnw",
)
_ANGLE = "angle|azimuth|bearing|direction|dir|heading|hue|phase|orientation|theta|deg|degrees|rad"
#: Words in a column's name, the range that its values must keep to, and the period.
_WRAPPING = (
    ("hour|hr|hod|time of day", 0, 24, 24),
    ("weekday|dow|day of week|dayofweek|wday", 0, 7, 7),
    ("month|mnth", 0, 12, 12),
    ("week|weekofyear", 0, 53, 53),
    ("doy|yday|day of year|dayofyear", 0, 366, 366),
    (_ANGLE, -math.pi, math.pi, math.tau),
    (_ANGLE, 0, math.tau, math.tau),
    (_ANGLE, -180, 180, 360),
    (_ANGLE, 0, 360, 360),
)
_AMOUNT = r"\b(per|num|number|count|total|last|past|since|rate|duration|spent|worked)\b"
_BRACKET = re.compile(
    r"(?P<under><=?|≤|under|below|less than|up to)?(?P<over>>=?|≥|over|above|more than)? ?[$€£(\[]*"
    r"(?P<low>-?\d+(?:,\d{3})*(?:\.\d+)?) ?(?P<k>k\b)?(?:st|nd|rd|th)?(?P<rest>.*)"
)
_DAY = 86_400


def meaning(column: Column, given: ColumnType, was_clock: bool) -> Rule:
    """Any `places` of its words in an order, and any `period` after which it starts again."""
    if given.order:
        return {"places": {Table.category_key(word): at for at, word in enumerate(given.order)}}
    if given.period:
        return {"period": given.period}
    if given.kind or column.kind == "dates":
        return {}
    if column.levels is not None:
        return _order_of_words(column.levels.tolist()) if 3 <= len(column.levels) <= 50 else {}
    words = _words(column.name)
    if was_clock:
        is_time = 0.5 * _DAY < np.nanmax(column.values) <= _DAY and not re.search(_AMOUNT, words)
        return {"period": _DAY} if is_time else {}
    if not _ANY_WRAPPING.search(words) or re.search(_AMOUNT, words):
        return {}
    least, most = np.nanmin(column.values), np.nanmax(column.values)
    for names, low, high, period in _WRAPPING:
        # Values that keep to a part of the circle gain nothing, and may be no angle at all.
        fits = low - 0.01 <= least and most <= high + 0.01 and most - least > 0.75 * period
        if fits and re.search(rf"\b({names})\b", words):
            is_step = period == math.tau and not (column.present() % 1).any()
            return {} if is_step else {"period": period}
    return {}


def places(columns: Iterable[Column], types: dict[str, str]) -> list[tuple[Column, Column]]:
    """Each latitude with its longitude: those declared, or named alike but for that word."""
    halves: dict[str, dict[str, Column]] = {}
    for column in columns:
        if (kind := types.get(column.name)) in ("latitude", "longitude"):
            count = sum(kind in pair for key, pair in halves.items() if key.startswith("="))
            halves.setdefault(f"={count}", {})[kind] = column
        elif (
            not kind and column.kind == "numbers" and (found := _PLACE.search(_words(column.name)))
        ):
            kind, limit = ("latitude", 90) if found[0].startswith("la") else ("longitude", 360)
            if np.nanmax(np.abs(column.values)) <= limit:
                halves.setdefault(_PLACE.sub("", found.string), {})[kind] = column
    return [(pair["latitude"], pair["longitude"]) for pair in halves.values() if len(pair) == 2]


_PLACE = re.compile(r"\b(lat|latitude|lon|lng|long|longitude)\b")
_ANY_WRAPPING = re.compile("|".join(names for names, *_ in _WRAPPING))


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("'", "").replace("\u2019", "")
    return re.sub(r"[\W_]+", " ", spaced).lower().strip()


def _order_of_words(levels: list[str]) -> Rule:
    words = [_words(level) for level in levels]
    for scale in (*_SCALES, *_CIRCLES):
        steps = scale.split(", ")
        rank = {word: at for at, step in enumerate(steps) for word in step.split("|")}
        if not all(word in rank for word in words):
            continue
        ranks = [rank[word] for word in words]
        if scale not in _CIRCLES:
            return _ranked(levels, ranks)
        # Four points of the compass are usually regions.
        if len(steps) < 16 or len(levels) > 4:
            return {"places": dict(zip(levels, ranks, strict=True)), "period": len(steps)}
    brackets = [_BRACKET.fullmatch(level) for level in levels]
    if all(brackets) and _are_ranges([found for found in brackets if found]):
        return _ranked(levels, [_bracket_start(found) for found in brackets if found])
    return {}


def _are_ranges(brackets: list[re.Match[str]]) -> bool:
    """Such as "18-24" and "65+", or "2 stars". Codes such as "12A" and "02134" are not."""
    return all(
        found["under"] or found["over"] or re.match(r"$|\s*([-+\u2013,]|\w{2})", found["rest"])
        for found in brackets
    ) and not all(found[0].isdecimal() for found in brackets)


def _bracket_start(found: re.Match[str]) -> float:
    is_thousands = found["k"] or re.match(r"\s*(-|to)\s*\D?\d+k", found["rest"])
    low = float(found["low"].replace(",", "")) * (1000 if is_thousands else 1)
    return low - 1e-6 if found["under"] else low + 1e-6 if found["over"] else low


def _ranked(levels: list[str], keys: list[float] | list[int]) -> Rule:
    """Evenly spaced. Two values of one rank are no scale that is known."""
    if len(set(keys)) < len(keys):
        return {}
    return {"places": dict(zip(levels, np.argsort(np.argsort(keys)).tolist(), strict=True))}
