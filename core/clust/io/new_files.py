"""Single result files that appear whole, and replace nothing unasked."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clust.errors import InputError


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Check now that `path` can be written; yield a stand-in that takes its place at the end."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Add --overwrite to replace it.")
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from error
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
