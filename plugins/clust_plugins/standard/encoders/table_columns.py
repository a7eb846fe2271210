"""One column of a table: whether it is of use, and how it becomes coordinates."""

from __future__ import annotations

import dataclasses
import math
import re
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from clust import InputError

Kind = Literal["numbers", "dates", "categories"]
#: What was learned about a column, as JSON data.
Rule = dict[str, Any]

#: How far apart two categories lie, in standard deviations of a number.
CATEGORY_DISTANCE = 0.7
MAX_CATEGORIES = 50
#: Larger values count as infinite: they are marks for "no data", and would overflow.
_HUGE = 1e150
#: The output is rounded to this step, which hides the last bits that a change of units leaves.
_STEP = 2.0**-20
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


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    #: Numbers, seconds since 1970 or positions in `levels`; NaN for a gap.
    values: np.ndarray
    levels: pd.Index | None = None

    @classmethod
    def of(cls, name: str, cells: pd.Series) -> Self:
        if cells.dtype.kind in "iuf":
            values = cells.to_numpy(np.float64, na_value=np.nan)
            return cls(name, "numbers", np.where(np.abs(values) < _HUGE, values + 0.0, np.nan))
        if cells.dtype.kind == "M":
            since = cells.to_numpy("datetime64[ms]") - np.datetime64(0, "ms")
            return cls(name, "dates", since / np.timedelta64(1, "s"))
        codes, levels = pd.factorize(cells.astype("string").str.lower().str.rstrip("."))
        return cls(name, "categories", np.where(codes < 0, np.nan, codes), levels)

    def take(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, values=self.values[rows])

    def present(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

    @property
    def is_last_resort(self) -> bool:
        """Whether this column, with all its rows, will do where no other does."""
        values = self.present()
        repeats = len(np.unique(values)) <= min(MAX_CATEGORIES, len(values) / 2)
        return repeats or (self.levels is None and not _is_named_identifier(self.name, values))

    def as_kind(self, kind: Kind) -> Column:
        """This column of new data as the kind that was fitted; a few rows can look like another."""
        if kind == self.kind:
            return self
        if kind == "categories" and self.kind == "numbers":
            codes, numbers = pd.factorize(self.values)
            levels = pd.Index([str(number).removesuffix(".0") for number in numbers.tolist()])
            return Column(self.name, kind, np.where(codes < 0, np.nan, codes), levels)
        if not len(self.present()):
            return Column(self.name, kind, self.values, pd.Index([]))
        example = ""
        if self.levels is not None:
            numbers = pd.to_numeric(self.levels.to_numpy(object), errors="coerce").astype(float)
            if kind == "numbers" and np.isfinite(numbers).all():
                return Column(self.name, kind, self._look_up(numbers, np.nan))
            example = f", such as {self.levels[np.isnan(numbers).argmax()][:40]!r}"
        raise InputError(
            f"Column {self.name!r} held {kind} when the model was fitted, but now holds "
            f"{'text' if example else self.kind}{example}."
        )

    def codes(self, levels: list[str]) -> np.ndarray:
        """Each cell's position in `levels`, or -1."""
        assert self.levels is not None
        return self._look_up(pd.Index(levels).get_indexer(self.levels), -1)

    def gaps(self, rule: Rule) -> np.ndarray:
        return self.codes(rule["levels"]) < 0 if "levels" in rule else np.isnan(self.values)

    def _look_up(self, by_level: np.ndarray, gap: float) -> np.ndarray:
        return np.append(by_level, gap)[np.nan_to_num(self.values, nan=-1).astype(np.intp)]


def reason_to_drop(column: Column, chosen: bool) -> str | None:
    """Why a column of distinct rows is of no use. A `chosen` one need only vary."""
    values, counts = np.unique(column.present(), return_counts=True)
    total = counts.sum()
    if len(values) < 2:
        return "constant" if total else "empty"
    if chosen:
        return None
    is_unique = len(values) == total
    if column.kind == "categories":
        is_scattered = is_unique or len(values) > max(10, total / 2)
        if is_scattered or np.sort(counts)[-MAX_CATEGORIES:].sum() < total / 2:
            return "identifier or free text"
    elif _is_named_identifier(column.name, column.present()):
        return "identifier"
    elif is_unique and total >= 8 and not _MEASURE_NAME.search(column.name):
        # Measurements never fill their range this evenly without a repeat.
        slots = (values[-1] - values[0]) / np.diff(values).min()
        if slots < (total - 1) * (2 if total >= 30 else 1) + 0.25:
            return "counts the rows"
    return None


def _is_named_identifier(name: str, numbers: np.ndarray) -> bool:
    values = np.unique(numbers)
    if not len(values) or (values % 1).any():
        return False
    if len(values) < len(numbers):
        return len(values) > 2 and bool(_IDENTIFIER.search(name))
    is_code = values[0] >= 1000 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    return bool(
        _IDENTIFIER.search(name) or _ROW_NAME.match(name) or (is_code and _CODE_NAME.search(name))
    )


def learn(column: Column) -> Rule:
    """The rule for a column of distinct rows."""
    rule: Rule = {"name": column.name, "kind": column.kind}
    if column.levels is None:
        return rule | number_scale(np.sort(column.present()))
    counts = np.bincount(column.present().astype(np.intp), minlength=len(column.levels))
    kept = np.lexsort((column.levels.argsort().argsort(), -counts))[:MAX_CATEGORIES]
    shares = counts[kept] / counts[kept].sum()
    return rule | {"levels": column.levels[kept].tolist(), "shares": shares.tolist()}


def number_scale(values: np.ndarray) -> Rule:
    """How sorted numbers are standardised: `centre`, `scale`, the `fill`, and what is wild."""
    trim = math.ceil(len(values) / 50) if len(values) >= 10 else 0
    if values[trim] == values[-1 - trim]:
        trim = 0
    # The factor is irrational so that no round value lies on a fence, where units would tip it.
    reach = (values[-1 - trim] - values[trim]) * math.sqrt(2)
    low, high = values[trim] - reach, values[-1 - trim] + reach
    tame = values[(values > low) & (values < high)]
    counts = np.unique(tame, return_counts=True)[1]
    span = tame[-1] - tame[0]
    if len(counts) == 2:
        scale = span / CATEGORY_DISTANCE
    else:
        # Plain standardising would fling the few exceptions to a usual value far away.
        unusual = 1 - counts.max() / len(tame)
        scale = span * (tame / span).std() / math.sqrt(min(1, 2 * unusual))
    found = {
        "centre": tame.mean(),
        "scale": scale,
        "fill": np.median(values),
        "low": low,
        "high": high,
    }
    return {name: float(value) for name, value in found.items()}


def encode(column: Column, rule: Rule) -> np.ndarray:
    """The column's coordinates, (N, width) in float32."""
    if "levels" in rule:
        width = len(rule["levels"])
        corners = (np.eye(width) - rule["shares"]) * CATEGORY_DISTANCE / math.sqrt(2)
        return rounded(np.vstack([corners, np.zeros(width)]))[column.codes(rule["levels"])]
    values = np.where(np.isnan(column.values), rule["fill"], column.values)
    tame = values.clip(rule["low"], rule["high"])
    # A wild value stays the farthest out, but by less than three more units.
    with np.errstate(over="ignore"):
        excess = np.arctan((values - tame) / rule["scale"] / 2) * 6 / math.pi
    return rounded((tame - rule["centre"]) / rule["scale"] + excess)[:, None]


def rounded(values: np.ndarray) -> np.ndarray:
    return (np.round(values / _STEP) * _STEP + 0.0).astype(np.float32)
