"""The words that name clusters of pictures, and their vectors."""

from __future__ import annotations

import tomllib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clust.api.context import Context
from clust.linalg import unit_rows

#: Encoding the words takes most of a minute, so their vectors for the usual weights are shipped.
VECTORS = Path(__file__).with_name("vectors.npz")
#: The heading of the words that only tell siblings apart.
QUALITIES = ("qualities",)
_CAPTIONS = ("a photo of a {}.", "{}")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: Sequence[str]
    #: For each word, the ever narrower headings that it stands under.
    headings: Sequence[tuple[str, ...]]

    @classmethod
    def everyday(cls) -> Vocabulary:
        sections = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
        listed = [(w.strip(), path) for path, words in sections.items() for w in words.split(",")]
        return cls([word for word, _ in listed], [tuple(path.split("/")) for _, path in listed])

    def mark(self, encoder: Any, context: Context) -> str:
        words = zlib.crc32("\n".join([*_CAPTIONS, *self.words]).encode())
        return f"{encoder.find_weights(context).identity} {words:08x}"

    def vectors(self, encoder: Any, context: Context) -> np.ndarray:
        with np.load(VECTORS) as shipped:
            if shipped["mark"] == self.mark(encoder, context):
                return unit_rows(shipped["mean"] + shipped["steps"] * shipped["step"])
        return self.encoded(encoder, context)

    def encoded(self, encoder: Any, context: Context) -> np.ndarray:
        captions = [caption.format(word) for word in self.words for caption in _CAPTIONS]
        vectors = encoder.encode_phrases(captions, context)
        return unit_rows(vectors.reshape(len(self.words), len(_CAPTIONS), -1).sum(axis=1))


def ship(vectors: np.ndarray, mark: str) -> None:
    mean = vectors.mean(axis=0)
    step = np.abs(vectors - mean).max(axis=0) / 127
    steps = np.rint((vectors - mean) / step).astype(np.int8)
    np.savez_compressed(VECTORS, mark=mark, mean=mean, step=step, steps=steps)
