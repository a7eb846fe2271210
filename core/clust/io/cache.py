"""Encodes only the pictures whose vectors are not in the cache yet."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import dropwhile

import numpy as np

from clust.components import Encoder
from clust.context import Context
from clust.io.cache_store import Store
from clust.items import Images, UnreadableImageError
from clust.progress import Progress
from clust.threads import map_blocks, thread_count

#: About the most work that a kill can lose.
_CHUNK_SECONDS = 4.0


def encode_cached(encoder: Encoder, images: Images, context: Context) -> np.ndarray:
    """`encoder.transform(images, context)`, encoding only the pictures that it has not seen."""
    key = encoder.cache_key(context)
    assert key is not None
    with (
        closing(Store(encoder, key, context)) as store,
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
