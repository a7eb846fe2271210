"""Encodes only the pictures whose vectors are not in the cache yet."""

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
from clust.api.items import Images, UnreadableImageError
from clust.api.progress import Progress
from clust.errors import InputError
from clust.io.cache_store import Store
from clust.threads import map_blocks, thread_count
from clust.workers import current_workers

#: About the most work that a kill can lose.
_CHUNK_SECONDS = 4.0


def encode_cached(
    encoder: Encoder, images: Images, context: Context, folder: Path | None
) -> np.ndarray:
    """`encoder.transform(images, context)`, in chunks, but for the pictures stored in `folder`."""
    key = encoder.cache_key(context)
    assert key is not None
    with (
        closing(Store(encoder, key, context, folder)) as store,
        context.progress.task("Encoding", len(images)) as advance,
    ):
        result = _Result(images)
        for digest, vector in store.find(result.pending()):
            result.keep(digest, vector)
        # Broken files are never stored, and on their own must not cause a model to be loaded.
        pending = list(dropwhile(result.is_broken, result.pending()))
        advance(len(images) - len(pending))
        if not pending:
            return result.rows()
        workers, bar = current_workers(), _Forwarded(advance)
        chunks = _Chunks([result.copies[digest][0] for digest in pending], workers.count)
        digests = iter(pending)
        with workers.sharing(
            _Encoding(encoder, key, images, replace(context, progress=bar))
        ) as run:
            for chunk in run(_Encoding.encode, chunks):
                chunks.adjust(len(chunk.digests), chunk.seconds)
                bar.count(len(chunk.digests))
                store.add(result.take_in(list(islice(digests, len(chunk.digests))), chunk))
    return result.rows()


@dataclass(frozen=True, eq=False)
class _Chunk:
    vectors: np.ndarray
    unreadable: dict[int, str]
    #: Of the files as the encoder left them.
    digests: list[bytes | UnreadableImageError]
    seconds: float


@dataclass(frozen=True, eq=False)
class _Encoding:
    encoder: Encoder
    key: str
    images: Images
    context: Context

    def encode(self, rows: np.ndarray) -> _Chunk:
        """The task, in this process or on a worker."""
        if (own := self.encoder.cache_key(self.context)) != self.key:
            raise InputError(
                f"A worker's vectors would differ: it has {own}, and this machine {self.key}. "
                "Use the same weights and kind of processor on both."
            )
        start, images = time.monotonic(), self.images.take(rows)
        vectors = self.encoder.transform(images, self.context)
        return _Chunk(vectors, images.unreadable, _digests(images), time.monotonic() - start)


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


def _digests(images: Images) -> list[bytes | UnreadableImageError]:
    def attempt(row: int) -> bytes | UnreadableImageError:
        try:
            return images.digest(row)
        except UnreadableImageError as error:
            return error

    blocks = map_blocks(lambda start, stop: [*map(attempt, range(start, stop))], len(images), 8)
    return [digest for block in blocks for digest in block]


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

    def take_in(self, digests: list[bytes], chunk: _Chunk) -> dict[bytes, np.ndarray]:
        """Keep what was found for the pictures of these digests, and return what may be stored."""
        vectors, fresh = iter(chunk.vectors), {}
        for position, (digest, seen) in enumerate(zip(digests, chunk.digests, strict=True)):
            row = self.copies[digest][0]
            if seen != digest and _digests(self._images.take(np.array([row]))) == [digest]:
                name = self._images.names[row]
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
