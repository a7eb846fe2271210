"""Keeps each picture's vector on disk, under its content and the encoder's settings."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

import numpy as np

from clust.components import Encoder
from clust.context import Context
from clust.errors import InputError
from clust.items import Images, UnreadableImageError
from clust.progress import Progress
from clust.threads import map_blocks, thread_count

#: Raise it when the tables, or the pixels that a file decodes to, change.
_FORMAT = 1
#: About the most work that a kill can lose.
_CHUNK_SECONDS = 4.0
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


def encode_cached(encoder: Encoder, images: Images, context: Context) -> np.ndarray:
    """`encoder.transform(images, context)`, encoding only the pictures that it has not seen."""
    key = encoder.cache_key(context)
    if key is None:
        return encoder.transform(images, context)
    with (
        closing(_Store(encoder, key, context)) as store,
        context.progress.task("Encoding", len(images)) as advance,
    ):
        result = _Result(images)
        for digest, vector in store.find(result.pending()):
            result.keep(digest, vector)
        # Broken files are never stored, and on their own must not cause a model to be loaded.
        pending = list(dropwhile(result.is_broken, result.pending()))
        advance(len(images) - len(pending))
        inner = replace(context, progress=_Forwarded(advance))
        for digests in _timed_chunks(pending):
            chunk = images.take(np.array([result.copies[digest][0] for digest in digests]))
            vectors = iter(encoder.transform(chunk, inner))
            fresh = {}
            for position, (digest, now) in enumerate(zip(digests, _digests(chunk), strict=True)):
                if position in chunk.unreadable:
                    result.fail(digest, chunk.unreadable[position])
                    continue
                result.keep(digest, vector := next(vectors))
                # A file that was rewritten meanwhile must not be stored under its old content.
                if now == digest:
                    fresh[digest] = vector
            store.add(fresh)
    return result.rows()


def _digests(images: Images) -> list[bytes | UnreadableImageError]:
    def attempt(row: int) -> bytes | UnreadableImageError:
        try:
            return images.digest(row)
        except UnreadableImageError as error:
            return error

    blocks = map_blocks(lambda start, stop: [*map(attempt, range(start, stop))], len(images), 8)
    return [digest for block in blocks for digest in block]


def _timed_chunks(pending: list[bytes]) -> Iterator[list[bytes]]:
    """Pieces that grow until the caller spends about `_CHUNK_SECONDS` on each."""
    start, size = 0, 16 * thread_count()
    while chunk := pending[start : start + size]:
        began = time.monotonic()
        yield chunk
        start += size
        if time.monotonic() - began < _CHUNK_SECONDS / 2:
            size *= 2


class _Result:
    """The vectors of a job, filled in by content, so that identical files share one."""

    def __init__(self, images: Images) -> None:
        self._images = images
        self._vectors = np.empty((0, 0), np.float32)
        self._filled = np.zeros(len(images), bool)
        self.copies: dict[bytes, list[int]] = {}
        for row, digest in enumerate(_digests(images)):
            if isinstance(digest, UnreadableImageError):
                images.unreadable[row] = str(digest)
            else:
                self.copies.setdefault(digest, []).append(row)

    def pending(self) -> list[bytes]:
        return [digest for digest, rows in self.copies.items() if not self._filled[rows[0]]]

    def keep(self, digest: bytes, vector: np.ndarray) -> None:
        if not len(self._vectors):
            self._vectors = np.empty((len(self._filled), len(vector)), vector.dtype)
        for row in self.copies[digest]:
            self._vectors[row], self._filled[row] = vector, True

    def fail(self, digest: bytes, reason: str) -> None:
        self._images.unreadable.update(dict.fromkeys(self.copies[digest], reason))

    def is_broken(self, digest: bytes) -> bool:
        try:
            self._images.open(self.copies[digest][0], min_side=1)
        except UnreadableImageError as error:
            self.fail(digest, str(error))
            return True
        return False

    def rows(self) -> np.ndarray:
        if self._filled.all() or not self._filled.any():
            return self._vectors
        return self._vectors[self._filled]


class _Forwarded(Progress):
    """Counts the encoder's steps on the bar of the whole job."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance = advance

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        yield self._advance


class _Store:
    """One SQLite file per encoder and settings. After any failure it notes why and stands down."""

    def __init__(self, encoder: Encoder, key: str, context: Context) -> None:
        identity = f"{_FORMAT} {type(encoder).__module__}.{type(encoder).__qualname__} {key}"
        name = hashlib.sha256(os.fsencode(identity)).hexdigest()[:24]
        self._path = cache_folder() / f"embeddings-{name}.sqlite"
        self._context = context
        self._db: sqlite3.Connection | None = None
        with self._guard():
            # Vectors say what the pictures show, so only their owner may read them.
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
            self._context.note(f"The cache {self._path} could not be used: {error}.")
            damaged = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if getattr(error, "sqlite_errorcode", None) in damaged:
                with suppress(OSError):
                    self._path.unlink()


@dataclass(frozen=True)
class CacheEntry:
    """What the cache holds for one encoder and its settings."""

    settings: str
    pictures: int
    size: int


def cache_entries() -> list[CacheEntry]:
    entries = []
    for path in sorted(cache_folder().glob(_STORES)):
        try:
            with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS)) as db:
                query = "SELECT key, (SELECT count(*) FROM vectors) FROM settings"
                settings, pictures = db.execute(query).fetchone()
        except sqlite3.Error as error:
            settings, pictures = f"{path.name}: {error}", 0
        entries.append(CacheEntry(settings, pictures, path.stat().st_size))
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
