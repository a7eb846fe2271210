"""Which files hold a table, and the text inside one. Importing this does not load pandas."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Literal

from clust.errors import InputError

Format = Literal["delimited", "records", "workbook", "parquet", "arrow", "anndata"]
SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".data", ".dat", ".txt"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "records"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow"), "arrow"),
    ".h5ad": "anndata",
}
_UNPACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def table_format(path: Path) -> Format | None:
    if path.is_dir():
        return "parquet" if parquet_parts(path) else None
    if path.suffix.lower() in _UNPACKERS:
        inner = SUFFIXES.get(Path(path.stem).suffix.lower())
        return inner if inner in ("delimited", "records") else None
    return SUFFIXES.get(path.suffix.lower())


def parquet_parts(folder: Path) -> list[Path]:
    """The files of a folder that holds nothing but Parquet and its writer's marks; else none."""
    parts = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] not in "._"]
        for path in (Path(parent, name) for name in files if name[0] not in "._"):
            if SUFFIXES.get(path.suffix.lower()) != "parquet" or not path.is_file():
                return []
            parts.append(path)
    return sorted(parts, key=lambda path: (path.parent, len(path.name), path.name))


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    unpacker = _UNPACKERS.get(path.suffix.lower())
    if unpacker is None:
        with path.open("rb") as file:
            yield file
        return
    import lzma
    import zlib

    with path.open("rb") as packed:
        try:
            with import_module(unpacker).open(packed) as file:
                yield file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"The file is cut short or not {unpacker} ({error}).") from None
