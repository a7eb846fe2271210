"""The `text` encoder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from clust import Context, Encoder, InputError, Table, option
from clust.linalg import unit_rows
from clust.nn.transformer import (
    TOKENIZER,
    Checkpoint,
    HubModel,
    Precision,
    Runtime,
    TokenNetwork,
    choose_runtime,
    find_weights,
    read_bert,
)
from clust_plugins.text.items import TextList, Texts
from clust_plugins.text.language import foreign_share
from clust_plugins.text.markup import as_seen
from clust_plugins.text.pieces import Cutter

#: Part of the cache key: raise it whenever the same options give other vectors.
_REVISION = 3
#: Bounds the memory that tokens and the vectors of pieces take.
_BATCH_PIECES = 4096
_SAMPLE = 200
_USE_MULTILINGUAL = "--set text.model=multilingual"


class _Model(NamedTuple):
    repository: str
    revision: str
    #: The length that it was published with.
    max_tokens: int


MODELS = {
    "english": _Model(
        "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 256
    ),
    "multilingual": _Model(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        128,
    ),
}


class TextEncoder(Encoder):
    """The meaning of a text, by a sentence model. A long text is the mean of its pieces."""

    accepts = ("text", "documents", "table")
    distance = "cosine"

    model: Literal["english", "multilingual"] = option(
        "english", "all-MiniLM-L6-v2, or paraphrase-multilingual-MiniLM-L12-v2"
    )
    weights: Path | None = option(
        None, "A folder with a sentence model of the BERT kind, used instead of a download"
    )
    precision: Precision = option("fast", "float32 gives the published model's result")
    max_characters: int = option(100_000, "A longer text is cut here", low=1, high=1_000_000)

    def check(self, context: Context) -> None:
        is_fitted = bool(self.learned())
        self._source(context).bind(self, "text")
        if isinstance(items := context.all_items, Table):
            items = TextList.of_columns(items, list(items.frame))
        if isinstance(items, Texts):
            if isinstance(items, TextList) and not is_fitted and (told := items.choice()):
                context.note(told)
            self._check_length(items, context)
            if self.model == "english" and self.weights is None:
                self._check_language(items, is_fitted or "model" in self.given(), context)

    def _check_length(self, items: Texts, context: Context) -> None:
        if count := items.longer_than(self.max_characters):
            context.note(
                f"Texts of over {self.max_characters:,} characters were cut there: {count:,}. "
                "Set text.max_characters to read more."
            )

    def _check_language(self, items: Texts, is_settled: bool, context: Context) -> None:
        sample = items.take(np.arange(0, len(items), -(-len(items) // _SAMPLE)))
        cutter = self._cutter(self._source(context))
        scripts, others = foreign_share([text for _, text in sample.each()], cutter.tokens)
        if scripts > 0.5 and not is_settled:
            raise InputError(
                "Most of the texts are not in the Latin script, and the default model reads only "
                f"English. Add {_USE_MULTILINGUAL} (a download of 480 MB)."
            )
        if scripts + others >= 0.1:
            context.warn(
                f"About {scripts + others:.0%} of the texts seem not to be English, so they may be "
                f"grouped by language or spelling. For other languages, use {_USE_MULTILINGUAL}."
            )

    def cache_key(self, context: Context) -> str:
        source = self._source(context)
        return (
            f"text {source.identity} precision={self.precision} "
            f"max_characters={self.max_characters} ({choose_runtime(context, self.precision)}, "
            f"tokens {self._cutter(source).mark}, {_pooling(source)}, r{_REVISION})"
        )

    def transform(self, items: Texts | Table, context: Context) -> np.ndarray:
        if isinstance(items, Table):
            # Beside other columns, a row without text still needs its vector.
            texts = TextList.of_columns(items, list(items.frame)).texts
            return self.encode_phrases([*map(as_seen, texts)], context)
        cutter = self._cutter(self._source(context))

        def known() -> Iterator[list[int]]:
            for row, text in items.each():
                if cutter.knows(tokens := cutter.tokens(text[: self.max_characters])):
                    yield tokens
                else:
                    items.pass_over(row, "the model knows none of its characters")

        with context.progress.task("Encoding", len(items)) as advance:
            parts = []
            for vectors in self._encoded(known(), context):
                parts.append(vectors)
                advance(len(vectors))
        return np.concatenate(parts)

    def encode_phrases(self, phrases: Sequence[str], context: Context) -> np.ndarray:
        """A unit vector for each phrase, to be compared with those of the texts by cosine."""
        cutter = self._cutter(self._source(context))
        starts = (phrase[: self.max_characters] for phrase in phrases)
        return np.concatenate([*self._encoded(map(cutter.tokens, starts), context)])

    def _encoded(self, texts: Iterable[list[int]], context: Context) -> Iterator[np.ndarray]:
        source = self._source(context)
        cutter = self._cutter(source)
        network = _network(source, _pooling(source), choose_runtime(context, self.precision))
        pieces: list[np.ndarray] = []
        starts: list[int] = []

        def means() -> np.ndarray:
            vectors = unit_rows(network(pieces))
            return unit_rows(np.add.reduceat(vectors, starts)) if starts else vectors

        for tokens in texts:
            starts.append(len(pieces))
            pieces += cutter.pieces(tokens)
            if len(pieces) >= _BATCH_PIECES:
                yield means()
                pieces, starts = [], []
        yield means()

    def _source(self, context: Context) -> Checkpoint:
        hub = HubModel(*MODELS[self.model][:2], ("bert",), (TOKENIZER,))
        return find_weights(hub, self.weights, "text.weights", context.progress)

    def _cutter(self, source: Checkpoint) -> Cutter:
        stated = source.settings("sentence_bert_config.json").get("max_seq_length")
        most = source.setting("max_position_embeddings")
        length = min(stated or MODELS[self.model].max_tokens, most)
        return _cutter(source, length, (source.folder / TOKENIZER).stat().st_mtime_ns)


def _pooling(source: Checkpoint) -> Literal["first", "mean"]:
    stated = source.settings("1_Pooling/config.json")
    is_first = stated.get("pooling_mode_cls_token") or stated.get("pooling_mode") == "cls"
    return "first" if is_first else "mean"


# Kept, because the cache and workers call `transform` once per chunk; and kept here, so that an
# encoder pickles without them.
@lru_cache(maxsize=2)
def _network(source: Checkpoint, pooling: Literal["first", "mean"], at: Runtime) -> TokenNetwork:
    model = read_bert(source)
    return TokenNetwork(model._replace(layers=model.layers._replace(pooling=pooling)), at)


@lru_cache(maxsize=2)
def _cutter(source: Checkpoint, max_tokens: int, _changed: int) -> Cutter:
    return Cutter(source, max_tokens)
