"""The two kinds of text: a list, such as a table's column, and a file for each."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
import unicodedata
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from datetime import date
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clust import (
    Context,
    Files,
    Groups,
    InputError,
    Items,
    Table,
    UnreadableItemError,
    read_text,
)
from clust_plugins.text import prose
from clust_plugins.text.markup import as_seen, without_markup

if TYPE_CHECKING:
    import pandas as pd

#: Of a file, only so much is read.
MOST_BYTES = 4 << 20
#: Of a file of lines.
_MOST_LIST_BYTES = 1 << 30
#: Of a document, in the report.
_SHOWN_CHARACTERS = 2000
_PLAIN = ".txt", ".text"
#: A spreadsheet turns a message such as "404" into a number.
_CELL = str, Real, date


class Texts(Items):
    encoder = "text"
    takes_words = True
    _unreadable: dict[int, str] | None = None

    @abstractmethod
    def open(self, row: int) -> str:
        """One text. Raises `UnreadableItemError` if it is empty."""

    @abstractmethod
    def as_written(self, row: int) -> str:
        """With its markup: another link makes another text."""

    @abstractmethod
    def longer_than(self, characters: int) -> int:
        """How many are."""

    def each(self) -> Iterator[tuple[int, str]]:
        """The position and content of every text that can be read."""
        for row in range(len(self)):
            try:
                yield row, self.open(row)
            except UnreadableItemError as error:
                self.pass_over(row, str(error))

    def pass_over(self, row: int, reason: str) -> None:
        if self._unreadable is not None:
            self._unreadable[row] = reason

    def reporting_to(self, unreadable: dict[int, str]) -> Self:
        view = copy.copy(self)
        view._unreadable = unreadable
        return view

    def same(self, one: int, other: int) -> bool:
        first, second = (unicodedata.normalize("NFC", self.as_written(row)) for row in (one, other))
        return first.casefold().split() == second.casefold().split()

    def name_groups(self, groups: Groups, context: Context) -> list[str] | None:
        from clust_plugins.text.naming import name_texts

        return name_texts(self.open, groups, context)


class TextList(Texts):
    """Strings in memory. Those of a table keep its other columns, to describe the clusters."""

    kind = "text"
    noun = "text"
    exported_as = ".txt"

    def __init__(
        self, texts: Sequence[str], table: Table | None = None, columns: Sequence[str] = ()
    ) -> None:
        self.texts, self.table, self.columns = texts, table, list(columns)

    @classmethod
    def from_source(cls, source: Any) -> Self | None:
        """A list, array or Series that is mostly strings, or a file with a text on each line."""
        if isinstance(source, Path):
            return cls._of_lines(source)
        if not (isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1):
            return None
        if hasattr(source, "toarray") or not all(
            isinstance(e, _CELL) or _is_gap(e) for e in source
        ):
            return None
        kinds = [isinstance(entry, str) for entry in source if not _is_gap(entry)]
        if not kinds or 2 * sum(kinds) < len(kinds):
            return None
        return cls(["" if _is_gap(entry) else str(entry) for entry in source])

    @classmethod
    def _of_lines(cls, path: Path) -> Self | None:
        if path.suffix.lower() != ".txt":
            return None
        try:
            if not prose.are_sentences(_lines(read_text(path, 1 << 16))):
                return None
        except UnreadableItemError:
            return None
        if path.stat().st_size > _MOST_LIST_BYTES:
            raise InputError(f"{path.name} is larger than 1 GiB. Give a part of it.")
        return cls(_lines(read_text(path, _MOST_LIST_BYTES)))

    @classmethod
    def from_table(cls, table: Table, is_asked: bool) -> Self | None:
        columns = prose.text_columns(table, is_asked)
        return cls.of_columns(table, columns) if columns else None

    @classmethod
    def of_columns(cls, table: Table, columns: Sequence[str]) -> Self:
        cells = (table.frame[name].astype("string").fillna("").tolist() for name in columns)
        return cls(list(map("\n".join, zip(*cells, strict=True))), table, columns)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: np.ndarray) -> Self:
        texts = [self.texts[row] for row in np.arange(len(self))[rows].tolist()]
        return type(self)(texts, self.table and self.table.take(rows), self.columns)

    def joined(self, others: Self) -> Self:
        table = self.table.joined(others.table) if self.table and others.table else None
        return type(self)([*self.texts, *others.texts], table, self.columns)

    def as_written(self, row: int) -> str:
        # Half of a surrogate pair is left where an emoji was cut in two.
        return self.texts[row].encode(errors="ignore").decode()

    def open(self, row: int) -> str:
        return _tidy(self.as_written(row))

    def longer_than(self, characters: int) -> int:
        return sum(len(text) > characters for text in self.texts)

    def digest(self, row: int) -> bytes:
        return hashlib.sha256(self.open(row).encode()).digest()

    def check(self) -> None:
        if not any(map(str.strip, self.texts)):
            raise InputError("Every text is empty.")

    def choice(self) -> str | None:
        """Which columns were taken, if that was not the user's choice."""
        if self.table is None or len(self.columns) == self.table.frame.shape[1]:
            return None
        return (
            f"Clustered by the text in {' and '.join(map(repr, self.columns))}. The other columns "
            "only describe the clusters; choose otherwise with --columns."
        )

    def remember(self) -> dict[str, Any] | None:
        """That of its table, in which the columns that were taken count as declared."""
        if self.table is None:
            return None
        known = self.table.remember()
        return known | {"types": known["types"] | {name: {"kind": "text"} for name in self.columns}}

    def as_fitted(self, remembered: Any) -> Self:
        if self.table is None:
            return self
        own, types = self.table.find_columns(remembered["columns"]), remembered["types"]
        names = [
            name for name in remembered["columns"] if types.get(name, {}).get("kind") == "text"
        ]
        if absent := [name for name in names if name not in own]:
            raise InputError(f"The input lacks the column {absent[0]!r}, which holds the text.")
        return self.of_columns(self.table, [own[name] for name in names])

    def cells(self) -> pd.DataFrame:
        import pandas as pd

        if self.table is not None:
            return self.table.cells()
        return pd.DataFrame({"text": [*map(self.as_written, range(len(self)))]})

    def profile(self, clusters: Sequence[np.ndarray], encoder: Any) -> dict[str, list[Any]]:
        if self.table is None:
            return {}
        others = self.table.frame.drop(columns=list(self.columns))
        return dataclasses.replace(self.table, frame=others).profile(clusters, None)

    def export(self, path: Path) -> None:
        path.write_text("".join(f"{text}\n" for text in self.texts), encoding="utf-8")


class Documents(Texts, Files):
    kind = "documents"
    noun = "document"
    suffixes = (*_PLAIN, ".md", ".markdown", ".rst")
    accompanies = True

    def as_written(self, row: int) -> str:
        return read_text(self.path(row), MOST_BYTES)

    def open(self, row: int) -> str:
        text = self.as_written(row)
        return _tidy(text if self.path(row).suffix.lower() in _PLAIN else without_markup(text))

    def same(self, one: int, other: int) -> bool:
        if not super().same(one, other):
            return False
        is_read_whole = all(self.path(row).stat().st_size <= MOST_BYTES for row in (one, other))
        return is_read_whole or self.digest(one) == self.digest(other)

    def longer_than(self, characters: int) -> int:
        paths = map(self.path, range(len(self)))
        is_large = np.array([path.is_file() and path.stat().st_size > characters for path in paths])
        return sum(len(text) > characters for _, text in self.take(is_large).each())

    def cells(self) -> pd.DataFrame:
        import pandas as pd

        starts = {row: text[:_SHOWN_CHARACTERS] for row, text in self.each()}
        return pd.DataFrame({"text": [starts.get(row, "") for row in range(len(self))]})


def _is_gap(entry: Any) -> bool:
    is_nan = isinstance(entry, float | date) and entry != entry
    return entry is None or is_nan or type(entry).__name__ == "NAType"


def _tidy(text: str) -> str:
    if not (text := as_seen(text).strip()):
        raise UnreadableItemError("empty")
    return unicodedata.normalize("NFC", text)


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line]
