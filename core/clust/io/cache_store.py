"""The cache on disk: a SQLite file for each encoder and its settings, and one for previews."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import sys
import threading
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.components import Encoder
from clust.api.context import Context
from clust.api.shelf import ROOM, Shelf
from clust.errors import InputError

#: Raise it when the tables change, or the pixels, previews or comparisons that a file gives.
_FORMAT = 2
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR
_LOCK_SECONDS = 30.0
_STORES = f"embeddings-{'[0-9a-f]' * 24}.sqlite"


def cache_folder() -> Path:
    """``CLUST_CACHE_DIR``, else ``clust`` in the user's cache folder."""
    if chosen := os.environ.get("CLUST_CACHE_DIR"):
        return Path(chosen).expanduser()
    variable, usual = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    return Path(os.environ.get(variable) or usual, "clust").expanduser()


class _Store:
    """Values by key, each with a checksum, in one SQLite file. Threads and runs may share it.

    A damaged value counts as absent, and a damaged file is begun anew. After any other failure the
    store stands down.
    """

    def __init__(self, folder: Path | None, identity: str, title: str, writes: bool = True) -> None:
        name = hashlib.sha256(os.fsencode(f"{_FORMAT} {identity}")).hexdigest()[:24]
        self._path = (folder or Path()) / f"embeddings-{name}.sqlite"
        self._title, self._writes, self._lock = title, writes, threading.Lock()
        self._db: sqlite3.Connection | None = None
        self.is_usable = folder is not None and (writes or self._path.exists())
        #: Why it stood down. Not its path, as the report gets passed on.
        self.fault: str | None = None

    def find(self, keys: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
        for start in range(0, len(keys), 500):
            asked = keys[start : start + 500]
            marks = ",".join("?" * len(asked))
            query = f"SELECT key, CAST(value AS BLOB) FROM entries WHERE key IN ({marks})"
            wanted = set(asked)
            for key, value in self._run(query, [asked]):
                if key in wanted and value and value[:4] == _checksum(key, value[4:]):
                    yield key, value[4:]

    def add(self, values: dict[bytes, bytes]) -> None:
        if self._writes:
            rows = [(key, _checksum(key, value) + value) for key, value in values.items()]
            self._run("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    def _run(self, statement: str, rows: Sequence[Sequence[bytes]]) -> list[Any]:
        with self._lock:
            for is_retry in (False, True):
                if not self.is_usable:
                    break
                try:
                    with self._connection() as db:
                        return [found for row in rows for found in db.execute(statement, row)]
                except (OSError, UnicodeError, sqlite3.Error) as error:
                    self.close()
                    if self._writes and not is_retry and _is_damage(error):
                        with suppress(OSError):
                            self._path.unlink()
                    else:
                        self.is_usable = False
                        self.fault = str(getattr(error, "strerror", None) or error)
        return []

    def _connection(self) -> sqlite3.Connection:
        if self._db is not None:
            return self._db
        # It says what the items hold, so only their owner may read it.
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(mode=0o600)
        self._db = db = sqlite3.connect(self._path, _LOCK_SECONDS, check_same_thread=False)
        # What a power cut damages is found by the checksums, and can be made again.
        db.execute("PRAGMA synchronous = OFF")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
            with db:
                db.execute("BEGIN IMMEDIATE")
                db.execute("CREATE TABLE IF NOT EXISTS settings (key PRIMARY KEY)")
                db.execute("INSERT OR IGNORE INTO settings VALUES (?)", [self._title])
                db.execute("CREATE TABLE IF NOT EXISTS entries (key PRIMARY KEY, value)")
        return db


def _checksum(key: bytes, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(4)


def _is_damage(error: Exception) -> bool:
    """As opposed to a full disk, a lock or a lack of rights. Our statements are right."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return not isinstance(error, OSError) and code in _DAMAGE


class VectorStore:
    """The vectors of one encoder and its settings, by the items' digests."""

    def __init__(self, encoder: Encoder, key: str, context: Context, folder: Path | None) -> None:
        identity = f"{type(encoder).__module__}.{type(encoder).__qualname__} {key}"
        self._store, self._context = _Store(folder, identity, key), context

    def find(self, digests: list[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        for digest, value in self._store.find(digests):
            dtype, _, data = value.partition(b" ")
            yield digest, np.frombuffer(data, dtype.decode())

    def add(self, vectors: dict[bytes, np.ndarray]) -> None:
        self._store.add(
            {key: row.dtype.str.encode() + b" " + row.tobytes() for key, row in vectors.items()}
        )

    def close(self) -> None:
        self._store.close()
        if self._store.fault:
            self._context.note(f"The embedding cache could not be used: {self._store.fault}.")


class CachedShelf(Shelf):
    """A shelf in the cache; in memory where that cannot be used."""

    def __init__(self, *, writes: bool = True) -> None:
        super().__init__(ROOM * writes)
        self._store = _Store(cache_folder(), "shelf", "previews and comparisons", writes)
        weakref.finalize(self, self._store.close)

    def get(self, key: bytes) -> bytes | None:
        return dict(self._store.find([key])).get(key, super().get(key))

    def put(self, key: bytes, value: bytes) -> None:
        self._store.add({key: value})
        if self._store.is_usable:
            self.room -= len(value)
        else:
            super().put(key, value)


@dataclass(frozen=True)
class CacheEntry:
    """What the cache holds for one encoder and its settings."""

    settings: str
    items: int
    size: int


def cache_entries() -> list[CacheEntry]:
    entries = []
    for path in sorted(cache_folder().glob(_STORES)):
        try:
            with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS)) as db:
                query = "SELECT key, (SELECT count(*) FROM entries) FROM settings"
                settings, items = db.execute(query).fetchone()
        except (sqlite3.Error, TypeError, UnicodeError):
            settings, items = f"{path.name}: damaged, or of another release", 0
        entries.append(CacheEntry(settings, items, path.stat().st_size))
    return entries


def clear_cache() -> int:
    """Delete the cache's own files, and nothing else in its folder. Returns the bytes freed."""
    freed = 0
    for pattern in (_STORES, f"{_STORES}-journal"):
        for path in cache_folder().glob(pattern):
            try:
                freed += path.stat().st_size
                path.unlink()
            except OSError as error:
                raise InputError(f"Cannot delete {path}: {error.strerror}.") from error
    return freed
