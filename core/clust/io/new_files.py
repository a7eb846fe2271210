"""Result files that appear whole, and replace nothing unasked."""

import csv
import errno
import itertools
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from clust.errors import InputError

#: Inside a folder: new files on their way in, and the same once they have all arrived.
ARRIVING, _ARRIVED = ".arriving", ".arrived"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def new_file(path: Path, overwrite: bool, source: Path | None = None) -> Iterator[Path]:
    """Check now that `path` can be written; yield a stand-in that takes its place at the end."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file.")
    if source and path.exists() and path.samefile(source):
        raise InputError(f"{path} is the input itself. Give --out another name.")
    taken = InputError(f"{path} already exists. Add --overwrite to replace it.")
    if os.path.lexists(path) and not overwrite:
        raise taken
    partial = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(exist_ok=False)
    except OSError as error:
        raise cannot_write(path, error) from error
    try:
        yield partial
        _flush(partial)
        if os.path.lexists(path) and not overwrite:
            raise taken
        partial.replace(path)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise cannot_write(path, error) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def numbered(path: Path) -> Path:
    """The first free one of ``NAME-1``, ``NAME-2`` and so on beside `path`."""
    names = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {path}: {error.strerror}.")


def move_in(source: Path, folder: Path, names: Sequence[str]) -> None:
    """Put the files `names` of `source` into `folder`: all of them, or none.

    Whatever else `folder` holds stays. Nothing old is touched until everything new is on its
    disk; from then on, `finish_moving_in` can complete what a kill cut short.
    """
    for name in names:
        _flush(source / name)
    if not folder.exists():
        source.rename(folder)
        return
    arriving = folder / ARRIVING
    shutil.rmtree(arriving, ignore_errors=True)
    try:
        arriving.mkdir()
        for name in names:
            # A copy, if `folder` is a mount point.
            shutil.move(source / name, arriving / name)
            _flush(arriving / name)
        arriving.rename(folder / _ARRIVED)
        finish_moving_in(folder, names)
    finally:
        shutil.rmtree(arriving, ignore_errors=True)
        finish_moving_in(folder, names)


def finish_moving_in(folder: Path, names: Sequence[str]) -> None:
    """Safe to repeat, and to run in two processes at once."""
    arrived = folder / _ARRIVED
    if arrived.is_dir() and not arrived.is_symlink():
        for name in names:
            with suppress(FileNotFoundError):
                (arrived / name).replace(folder / name)
        with suppress(FileNotFoundError):
            arrived.rmdir()


def _flush(path: Path) -> None:
    """Some disks report that they are full only now."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
