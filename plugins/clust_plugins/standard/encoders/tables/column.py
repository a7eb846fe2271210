"""One column of a table, as the encoder sees it."""

from __future__ import annotations

import dataclasses
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from clust import Context, Encoder, InputError, Table

Kind = Literal["numbers", "dates", "categories", "text"]
#: What was learned about a column, as JSON data.
Rule = dict[str, Any]

#: Larger values count as infinite: they are marks for "no data", and would overflow.
_HUGE = 1e150
#: The output is rounded to this step, which hides the last bits that a change of units leaves.
_STEP = 2.0**-20


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    #: Numbers, seconds since 1970 or positions in `levels`; NaN for a gap.
    values: np.ndarray
    levels: pd.Index | None = None
    #: Of a text: a row for each of `levels`, and a last one of NaN for the gaps.
    vectors: np.ndarray | None = None

    @classmethod
    def of(cls, name: str, cells: pd.Series) -> Self:
        if cells.dtype.kind in "iuf":
            values = np.asarray(cells) if cells.dtype == np.float64 else _floats(cells)
            if ((np.abs(values) >= _HUGE) | (np.signbit(values) & (values == 0))).any():
                values = np.where(np.abs(values) < _HUGE, values + 0.0, np.nan)
            return cls(name, "numbers", values)
        if cells.dtype.kind == "M":
            since = cells.to_numpy("datetime64[ms]") - np.datetime64(0, "ms")
            return cls(name, "dates", since / np.timedelta64(1, "s"))
        codes, spellings = pd.factorize(cells.astype("string"))
        keys, levels = pd.factorize(spellings.map(Table.category_key))
        return cls(name, "categories", np.append(keys, np.nan)[codes], levels)

    @classmethod
    def of_text(cls, name: str, cells: pd.Series, encoder: Encoder, context: Context) -> Self:
        codes, texts = pd.factorize(cells.astype("string"))
        table = Table(pd.DataFrame({name: [*texts, ""]}))
        encoder.check(dataclasses.replace(context, all_items=table))
        vectors = encoder.transform(table, context)
        vectors[-1] = np.nan
        return cls(name, "text", np.where(codes < 0, np.nan, codes), texts, vectors)

    def take(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, values=self.values[rows])

    def present(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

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

    def numbers(self, rule: Rule) -> np.ndarray:
        """Its values or, for words that have an order, their places in it."""
        if "places" not in rule:
            return self.values
        assert self.levels is not None
        places = [rule["places"].get(level, np.nan) for level in self.levels]
        return self._look_up(np.array(places, np.float64), np.nan)

    def gaps(self, rule: Rule) -> np.ndarray:
        return self.codes(rule["levels"]) < 0 if "levels" in rule else np.isnan(self.numbers(rule))

    def _look_up(self, by_level: np.ndarray, gap: float) -> np.ndarray:
        return np.append(by_level, gap)[np.nan_to_num(self.values, nan=-1).astype(np.intp)]


def _floats(cells: pd.Series) -> np.ndarray:
    return cells.to_numpy(np.float64, na_value=np.nan)


def distinct_rows(columns: list[Column]) -> list[Column]:
    """The columns, with one row for each set of equal rows."""
    hashes = np.zeros(len(columns[0].values) if columns else 0, np.uint64)
    for count, column in enumerate(columns, 1):
        hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(column.values))
        if count.bit_count() == 1 and pd.Index(hashes).is_unique:
            return columns
    first = ~pd.Index(hashes).duplicated()
    return [column.take(first) for column in columns]


def rounded(values: np.ndarray) -> np.ndarray:
    return (np.round(values / _STEP) * _STEP + 0.0).astype(np.float32)
