"""CSV and its relatives. The standard library's parser splits them, so quoting is exact."""

from __future__ import annotations

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa

from clust.errors import InputError
from clust.inputs.tables import grid
from clust.inputs.tables.files import unpacked
from clust.inputs.tables.grid import BLOCK_CELLS, HEAD_ROWS, Block, Grid, check_size, too_many_cells

Dialect = dict[str, Any]

_SAMPLE_CHARACTERS, _FEWEST_LINES = 50_000, 8
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.I)
_SEPARATOR = re.compile(r"[,;\t|]")
_DECIMAL_COMMAS_UNDER_A_NAME = re.compile(r"[^,\n]*[^\W\d][^,\n]*(\s+-?\d+(,\d+)?)+\s*")


def read_delimited(path: Path) -> Grid:
    encoding = text_encoding(path)
    with _cells_of_any_length():
        with text_lines(path, encoding) as lines:
            dialect = _dialect(_sample(lines))
        # Quotes that break the standard were escaped with a backslash, or are part of the text.
        loose = {"quoting": csv.QUOTE_NONE} if dialect["delimiter"] == "\t" else {}
        errors = []
        for quoting in ({"strict": True}, {"strict": True, "escapechar": "\\"}, loose):
            try:
                with text_lines(path, encoding) as lines:
                    return _split(lines, dialect | quoting)
            except csv.Error as error:
                errors.append(error)
    raise InputError(
        f"The row that starts on line {errors[0]} cannot be split into cells. Look for a quote "
        "that is never closed, or one inside a cell that is not doubled."
    )


def text_encoding(path: Path) -> str:
    check_size(size=path.stat().st_size)
    with unpacked(path) as file:
        data = file.read(grid.MAX_BYTES + 1)
    check_size(size=len(data))
    if encoding := chardet.detect(data, max_bytes=max(len(data), 1))["encoding"]:
        return encoding
    raise InputError("The file holds binary data, not text. Check its extension.")


@contextmanager
def text_lines(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    with unpacked(path) as file:
        text = io.TextIOWrapper(file, encoding, "backslashreplace", newline="")
        yield (line.lstrip("\ufeff").replace("\0", "") for line in text)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    before = csv.field_size_limit(grid.MAX_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _reader(lines: Iterable[str], dialect: Dialect) -> Any:
    if dialect["delimiter"] == " " and dialect["skipinitialspace"]:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, **dialect)


def _split(lines: Iterator[str], dialect: Dialect) -> Grid:
    """Raises `csv.Error` with the number of the line at fault."""
    reader, widths, starts = _reader(lines, dialect), array("q"), array("q", [1])

    def rows() -> Iterator[list[str]]:
        try:
            for row in reader:
                # Under loose quoting, only a row of one line is sure to have swallowed no other.
                if "strict" not in dialect and reader.line_num > starts[-1]:
                    raise csv.Error
                widths.append(len(row))
                starts.append(reader.line_num + 1)
                yield row
        except csv.Error:
            raise csv.Error(starts[-1]) from None

    rest = rows()
    head = list(islice(rest, _FEWEST_LINES))
    head += islice(rest, min(HEAD_ROWS, BLOCK_CELLS // max(1, *widths)))
    width = max(1, *widths)
    blocks, cells = [], list[str]()
    for at, row in enumerate(chain(head, rest)):
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise too_many_cells(starts[at], width, "other lines")
            row = row[:width] + [""] * (width - len(row))
        cells += row
        if len(cells) >= BLOCK_CELLS:
            check_size(rows=at + 1, columns=width)
            blocks.append(Block(pa.array(cells, pa.large_string())))
            cells.clear()
    check_size(rows=len(widths), columns=width)
    blocks.append(Block(pa.array(cells, pa.large_string())))
    presumed = frozenset({"point"} if dialect["delimiter"] == "," else ())
    return Grid(blocks, width, widths, starts, presumed)


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in filter(str.strip, lines):
        sample.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(sample) >= _FEWEST_LINES:
            break
    if not sample:
        raise InputError("The file is empty.")
    return sample


def _dialect(sample: list[str]) -> Dialect:
    """The one under which the first rows are most alike in width. A tie goes to the standard."""
    text = "".join(sample)
    quotes = "'\"" if re.fullmatch(r"'.*'\s*", sample[0]) else "\"'" if "'" in text else '"'
    alone = {"delimiter": "\x1f", "quotechar": quotes[0], "skipinitialspace": False}
    if _DECIMAL_COMMAS_UNDER_A_NAME.fullmatch(text):
        return alone
    for marks in (",;\t|", " "):
        candidates = [
            {"delimiter": mark, "quotechar": quote, "skipinitialspace": skips}
            for mark in marks
            if mark in text
            for quote in quotes
            for skips in ((True, False) if mark == " " else (False, True))
        ]
        fits = [_fit(sample, candidate) for candidate in candidates]
        if max(fits, default=(0,))[0]:
            return candidates[fits.index(max(fits))]
    return alone


def _fit(sample: list[str], dialect: Dialect) -> tuple[float, float]:
    """The share of rows that have the usual width, then that of cells which look whole."""
    rows, mark = list[list[str]](), dialect["delimiter"]
    with suppress(csv.Error):
        rows += islice(_reader(sample, dialect), HEAD_ROWS)
    # The sample may end inside the last row.
    rows = rows[:-1] if len(rows) > 2 and len(rows[-1]) < len(rows[0]) else rows
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    if width < 2:
        return 0, 0
    alike = counts[width] / len(rows)
    cells = [cell.strip() for row in rows if len(row) == width for cell in row[:50]]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / len(cells)
    is_headed = len(rows[0]) == width or sample[0].startswith(("#", '"'))
    # One column of phrases or tags falls apart too, but unevenly and under a name that does not.
    if mark == " " and not (alike > 0.6 and numbers > (0 if is_headed else 0.5)):
        return 0, 0
    if mark != "," and len(rows[0]) == 1 and not numbers and alike < 0.8:
        return 0, 0
    rest = (cell for cell in cells if not _NUMBER.fullmatch(cell))
    broken = sum(_is_broken(cell, dialect) for cell in rest)
    return alike, 1 - broken / len(cells)


def _is_broken(cell: str, dialect: Dialect) -> bool:
    """Whether the cell looks like several, or like one whose quotes were not understood."""
    if dialect["delimiter"] == " " and not cell:
        return True
    others = _SEPARATOR.findall(cell[:200].replace(dialect["delimiter"], ""))
    return bool(others) or cell[:1] == '"'
