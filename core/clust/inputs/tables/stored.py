"""Files that hold a data frame: Parquet, Arrow and JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from clust.errors import InputError
from clust.inputs.tables.delimited import text_encoding, text_lines
from clust.inputs.tables.files import parquet_parts
from clust.inputs.tables.grid import check_size

_JSON_FORMS = "Give an object on each line, or one list of them, as orient='records' writes."


def read_parquet(path: Path) -> pd.DataFrame:
    """One file, or a folder of parts, whose folders ``NAME=VALUE`` become columns."""
    from pyarrow import parquet

    try:
        if path.is_file():
            with path.open("rb") as file:
                stored = parquet.ParquetFile(file)
                check_size(rows=stored.metadata.num_rows, columns=stored.metadata.num_columns)
                return stored.read().to_pandas()
        from pyarrow import dataset

        parts = [str(part) for part in parquet_parts(path)]
        where = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(path)}
        # Left alone, the first part would decide which columns there are.
        schemas = [dataset.dataset(parts, **where).schema, *map(parquet.read_schema, parts)]
        whole = dataset.dataset(
            parts, pa.unify_schemas(schemas, promote_options="permissive"), **where
        )
        check_size(rows=whole.count_rows(), columns=len(whole.schema))
        return whole.to_table().to_pandas()
    except pa.ArrowException as error:
        raise InputError(f"The file is damaged or not Parquet ({error}).") from None


def read_arrow(path: Path) -> pd.DataFrame:
    try:
        with path.open("rb") as file:
            # Feather is Arrow's file form; the datasets library writes its stream form.
            is_stream = file.read(6) != b"ARROW1"
            file.seek(0)
            table = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file).read_all()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The file is damaged or not Arrow ({error}).") from None
    check_size(rows=table.num_rows, columns=table.num_columns)
    return table.to_pandas()


def read_records(path: Path) -> pd.DataFrame:
    """JSON objects or texts. A field inside a field is the column ``outer.inner``."""
    records, names = [], set[str]()
    with text_lines(path, text_encoding(path)) as lines:
        for place, value in _json_values(lines):
            if not isinstance(value, dict | str):
                raise InputError(f"{place} is not a JSON object: {str(value)[:40]!r}.")
            records.append(dict(_fields(value)) if isinstance(value, dict) else {"text": value})
            names.update(records[-1])
            check_size(rows=len(records), columns=len(names))
    if len(records) == 1 and path.suffix.lower() == ".json" and place.startswith("Line"):
        raise InputError(f"It holds a single object. {_JSON_FORMS}")
    return pd.DataFrame(records, dtype=object)


def _json_values(lines: Iterator[str]) -> Iterator[tuple[str, Any]]:
    """Each with where it stands: on a line of its own, or in one list that is the whole file."""
    is_first = True
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        is_list, is_first = is_first and line.lstrip().startswith("["), False
        try:
            value = json.loads(line + "".join(lines) if is_list else line)
        except (ValueError, RecursionError) as error:
            number += is_list * (getattr(error, "lineno", 1) - 1)
            raise InputError(f"Line {number} is not a JSON object. {_JSON_FORMS}") from None
        if is_list:
            yield from ((f"Entry {at}", entry) for at, entry in enumerate(value, 1))
        else:
            yield f"Line {number}", value


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
