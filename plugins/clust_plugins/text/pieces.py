"""Cuts texts into the sequences of tokens that a model reads."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from clust.nn.transformer import TOKENIZER, Checkpoint


class Cutter:
    def __init__(self, source: Checkpoint, max_tokens: int) -> None:
        self._tokenizer = source.tokenizer()
        #: Differs wherever the pieces could.
        self.mark = f"{zlib.crc32((source.folder / TOKENIZER).read_bytes()):08x}/{max_tokens}"
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._unknown = {self._tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")}
        marks = self._tokenizer.encode("").ids
        self._start, self._end, self._room = marks[:1], marks[1:], max_tokens - len(marks)

    def tokens(self, text: str) -> list[int]:
        # One by one: the library's batches would start a pool that ignores --threads.
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def knows(self, tokens: Sequence[int]) -> bool:
        return not self._unknown.issuperset(tokens)

    def pieces(self, tokens: Sequence[int]) -> list[np.ndarray]:
        """As few as will fit, and of one length, so that the last is no scrap."""
        count = max(1, -(-len(tokens) // self._room))
        cuts = [at * len(tokens) // count for at in range(count + 1)]
        return [
            np.array([*self._start, *tokens[start:stop], *self._end], np.int32)
            for start, stop in pairwise(cuts)
        ]
