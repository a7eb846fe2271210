"""The embedding cache on disk: a SQLite file for each encoder and its settings."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clust.api.components import Encoder
from clust.api.context import Context
from clust.errors import InputError

#: Raise it when the tables, or the pixels that a file decodes to, change.
_FORMAT = 1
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


class Store:
    """One SQLite file per encoder and settings. After any failure it notes why and stands down."""

    def __init__(self, encoder: Encoder, key: str, context: Context, folder: Path | None) -> None:
        identity = f"{_FORMAT} {type(encoder).__module__}.{type(encoder).__qualname__} {key}"
        name = hashlib.sha256(os.fsencode(identity)).hexdigest()[:24]
        self._path = (folder or Path()) / f"embeddings-{name}.sqlite"
        self._context = context
        self._db: sqlite3.Connection | None = None
        if folder is None:
            return
        with self._guard():
            # Vectors say what the items hold, so only their owner may read them.
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                self._path.touch(mode=0o600)
            self._db = sqlite3.connect(self._path, timeout=_LOCK_SECONDS)
            if not self._db.execute("SELECT 1 FROM sqlite_master").fetchall():
                with self._db:
                    self._db.execute("BEGIN IMMEDIATE")
                    self._db.execute("CREATE TABLE IF NOT EXISTS settings (key PRIMARY KEY)")
                    self._db.execute("INSERT OR IGNORE INTO settings VALUES (?)", [key])
                    self._db.execute(
                        "CREATE TABLE IF NOT EXISTS vectors (digest PRIMARY KEY, dtype, data)"
                    )

    def find(self, digests: list[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        if self._db is None:
            return
        with self._guard():
            for start in range(0, len(digests), 500):
                asked = digests[start : start + 500]
                query = f"SELECT * FROM vectors WHERE digest IN ({','.join('?' * len(asked))})"
                for digest, dtype, data in self._db.execute(query, asked).fetchall():
                    yield digest, np.frombuffer(data, dtype)

    def add(self, vectors: dict[bytes, np.ndarray]) -> None:
        if self._db is None:
            return
        rows = [(digest, vector.dtype.str, vector.tobytes()) for digest, vector in vectors.items()]
        with self._guard(), self._db:
            self._db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.close()
            # Not its path, as the report gets passed on. clust cache info shows it.
            cause = getattr(error, "strerror", None) or error
            self._context.note(f"The embedding cache could not be used: {cause}.")
            damaged = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if getattr(error, "sqlite_errorcode", None) in damaged:
                with suppress(OSError):
                    self._path.unlink()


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
                query = "SELECT key, (SELECT count(*) FROM vectors) FROM settings"
                settings, items = db.execute(query).fetchone()
        except sqlite3.Error as error:
            settings, items = f"{path.name}: {error}", 0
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
