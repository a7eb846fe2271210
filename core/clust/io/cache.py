"""Encodes only the items whose vectors are not in the cache yet."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np

from clust.api.components import Encoder
from clust.api.context import Context
from clust.api.items import Items, LazyItems
from clust.api.messages import Journal
from clust.api.progress import Progress
from clust.errors import InputError, UnreadableItemError
from clust.io.cache_store import VectorStore
from clust.threads import thread_count
from clust.workers import current_workers

#: About the most work that a kill can lose.
_CHUNK_SECONDS = 4.0


def encode_cached(
    encoder: Encoder, items: Items, context: Context, folder: Path | None
) -> tuple[np.ndarray, dict[int, str]]:
    """`encoder.transform` in chunks, but for what `folder` holds; and the unreadable items."""
    key = encoder.cache_key(context)
    assert key is not None
    with (
        closing(VectorStore(encoder, key, context, folder)) as store,
        context.progress.task("Encoding", len(items)) as advance,
    ):
        result = _Result(items)
        for digest, vector in store.find(result.pending()):
            result.keep(digest, vector)
        # Broken files are never stored, and on their own must not cause a model to be loaded.
        pending = list(dropwhile(result.is_broken, result.pending()))
        advance(len(items) - len(pending))
        if not pending:
            return result.rows(), result.unreadable
        workers, bar = current_workers(), _Forwarded(advance)
        chunks = _Chunks([result.copies[digest][0] for digest in pending], workers.count)
        digests = iter(pending)
        with workers.sharing(_Encoding(encoder, key, items, replace(context, progress=bar))) as run:
            for chunk in run(_Encoding.encode, chunks):
                chunks.adjust(len(chunk.digests), chunk.seconds)
                context.journal.add(chunk.journal.messages, chunk.journal.built)
                bar.count(len(chunk.digests))
                store.add(result.take_in(list(islice(digests, len(chunk.digests))), chunk))
    return result.rows(), result.unreadable


@dataclass(frozen=True, eq=False)
class _Chunk:
    vectors: np.ndarray
    unreadable: dict[int, str]
    #: Of the files as the encoder left them.
    digests: list[bytes | UnreadableItemError]
    seconds: float
    journal: Journal


@dataclass(frozen=True, eq=False)
class _Encoding:
    encoder: Encoder
    key: str
    items: Items
    context: Context

    def encode(self, rows: np.ndarray) -> _Chunk:
        """The task, in this process or on a worker."""
        if (own := self.encoder.cache_key(self.context)) != self.key:
            raise InputError(
                f"A worker's vectors would differ: it has {own}, and this machine {self.key}. "
                "Use the same weights and kind of processor on both."
            )
        start, items = time.monotonic(), self.items.take(rows)
        context, unreadable = self.context.aside(), dict[int, str]()
        vectors = self.encoder.transform(items.reporting_to(unreadable), context)
        if len(vectors) + len(unreadable) != len(rows):
            raise InputError(f"The encoder returned {len(vectors)} rows for {len(rows)} items.")
        seconds = time.monotonic() - start
        return _Chunk(
            vectors,
            unreadable,
            items.take(np.arange(len(rows))).digests(),
            seconds,
            context.journal,
        )


class _Chunks:
    """Pieces of `rows` that grow until each takes about `_CHUNK_SECONDS`."""

    def __init__(self, rows: list[int], n_workers: int) -> None:
        self._rows, self._n_workers, self._size = np.array(rows), n_workers, 16 * thread_count()

    def __iter__(self) -> Iterator[np.ndarray]:
        while len(self._rows):
            # They shrink towards the end, so that the workers finish together.
            size = min(self._size, max(8, len(self._rows) // (2 * self._n_workers - 1)))
            chunk, self._rows = self._rows[:size], self._rows[size:]
            yield chunk

    def adjust(self, size: int, seconds: float) -> None:
        if seconds < _CHUNK_SECONDS / 2:
            self._size = max(self._size, 2 * size)


class _Result:
    """The vectors of a job, filled in by content, so that identical files share one."""

    def __init__(self, items: Items) -> None:
        self._items = items
        self._vectors = np.empty((0, 0), np.float32)
        self._filled = np.zeros(len(items), bool)
        self.unreadable: dict[int, str] = {}
        self.copies: dict[bytes, list[int]] = {}
        for row, digest in enumerate(items.digests()):
            if isinstance(digest, UnreadableItemError):
                self.unreadable[row] = str(digest)
            else:
                self.copies.setdefault(digest, []).append(row)

    def pending(self) -> list[bytes]:
        return [digest for digest, rows in self.copies.items() if not self._filled[rows[0]]]

    def keep(self, digest: bytes, vector: np.ndarray) -> None:
        if not len(self._vectors):
            self._vectors = np.empty((len(self._filled), len(vector)), vector.dtype)
        for row in self.copies[digest]:
            self._vectors[row], self._filled[row] = vector, True

    def take_in(self, digests: list[bytes], chunk: _Chunk) -> dict[bytes, np.ndarray]:
        """Keep what was found for the items of these digests, and return what may be stored."""
        vectors, fresh = iter(chunk.vectors), {}
        for position, (digest, seen) in enumerate(zip(digests, chunk.digests, strict=True)):
            row = self.copies[digest][0]
            if seen != digest and self._items.take(np.array([row])).digests() == [digest]:
                name = self._items.names[row] if isinstance(self._items, LazyItems) else row
                raise InputError(f"A worker cannot see {name}, or has another file of that name.")
            if position in chunk.unreadable:
                self.fail(digest, chunk.unreadable[position])
                continue
            self.keep(digest, vector := next(vectors))
            # A file that was rewritten meanwhile must not be stored under its old content.
            if seen == digest:
                fresh[digest] = vector
        return fresh

    def fail(self, digest: bytes, reason: str) -> None:
        self.unreadable.update(dict.fromkeys(self.copies[digest], reason))

    def is_broken(self, digest: bytes) -> bool:
        try:
            if isinstance(self._items, LazyItems):
                self._items.glimpse(self.copies[digest][0])
        except UnreadableItemError as error:
            self.fail(digest, str(error))
            return True
        return False

    def rows(self) -> np.ndarray:
        if self._filled.all() or not self._filled.any():
            return self._vectors
        return self._vectors[self._filled]


class _Forwarded(Progress):
    """Counts the encoder's steps on the bar of the whole job. A worker's come with its chunk."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance, self._ahead = advance, 0

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        def step(steps: int) -> None:
            self._ahead += steps
            self._advance(steps)

        yield step

    def count(self, finished: int) -> None:
        self._advance(finished - self._ahead)
        self._ahead = 0
