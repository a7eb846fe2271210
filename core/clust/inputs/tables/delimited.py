"""CSV and its relatives."""

from __future__ import annotations

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd
import pyarrow.compute as pc

from clust.errors import InputError
from clust.inputs.tables.cells import text_array
from clust.inputs.tables.grid import HEAD_ROWS, Grid, check_size

_SNIFFED_LINES = 60
_SNIFFED_CHARACTERS = 30_000


def read_delimited(path: Path) -> Grid:
    check_size(size=path.stat().st_size)
    data = _as_utf8(path.read_bytes())
    lines = list(islice(_lines(data), _SNIFFED_LINES))
    dialect = _dialect("".join(lines)[:_SNIFFED_CHARACTERS])
    spaced = dialect["delimiter"] == " "
    try:
        head = (" ".join(line.split()) if spaced else line for line in _lines(data))
        widths = [len(row) for row in islice(csv.reader(head, **dialect), HEAD_ROWS)]
        check_size(rows=data.count(b"\n"), columns=max(widths))
        frame = pd.read_csv(
            io.BytesIO(data),
            names=range(max(widths)),
            dtype="string[pyarrow]",
            na_filter=False,
            skip_blank_lines=False,
            low_memory=False,
            **dialect | ({"delimiter": r"\s+"} if spaced else {}),
        )
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise InputError(
            f"The rows cannot be split into cells ({cause}). Look for a quote that is never "
            "closed, or a separator inside a cell that has no quotes."
        ) from None
    columns = [pc.utf8_trim_whitespace(text_array(frame[at])) for at in frame]
    presumed = frozenset({"point"} if dialect["delimiter"] == "," else ())
    return Grid(columns, lambda: frame, widths, presumed)


def _as_utf8(data: bytes) -> bytes:
    encoding = chardet.detect(data, max_bytes=max(len(data), 1))["encoding"]
    if encoding is None:
        raise InputError("The file holds binary data, not text. Check its extension.")
    text = data.decode(encoding, "backslashreplace").replace("\0", "").lstrip("\ufeff")
    if not text.strip():
        raise InputError("The file is empty.")
    return text.encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")


def _dialect(sample: str) -> dict[str, Any]:
    found = clevercsv.Sniffer().sniff(sample, delimiters=",;\t| ")
    if found is None:
        raise InputError("No separator fits the first lines. Save the table as CSV with commas.")
    delimiter = found.delimiter
    if not delimiter or _is_one_column(sample, delimiter):
        delimiter = "\x1f"
    return {
        "delimiter": delimiter,
        # A sample without quotes says nothing about the rest of the file.
        "quotechar": "'" if found.quotechar == "'" else '"',
        "escapechar": "\\" if found.escapechar == "\\" else None,
        "skipinitialspace": True,
    }


def _is_one_column(sample: str, delimiter: str) -> bool:
    """Whether the commas are decimal ones under a lone name, or the spaces part mere words."""
    if delimiter == ",":
        return bool(re.fullmatch(r"[^,\n]*[^\W\d][^,\n]*(\n+-?\d+(,\d+)?)+\n*", sample))
    return delimiter == " " and not re.search(r"(?<!\S)[-+]?\.?\d", sample)
