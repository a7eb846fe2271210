"""The `minilm` encoder."""

from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clust import Context, Encoder, InputError, Table, option
from clust.threads import map_ordered, torch_threads

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH = 32


class MiniLm(Encoder):
    """Embeds a table's column of longest texts, as the mean of MiniLM's token vectors."""

    accepts = ("table",)
    distance = "cosine"

    max_tokens: int = option(256, "Longer texts are cut here", low=3, high=512)
    weights: Path | None = option(None, "A folder with the model, used instead of a download")

    def check(self, context: Context) -> None:
        if self.weights and not self.weights.is_dir():
            raise InputError(f"minilm.weights must be a folder, which {self.weights} is not.")

    def fit_transform(self, items: Table, context: Context) -> np.ndarray:
        lengths = {
            name: cells.str.len().sum()
            for name, cells in items.frame.items()
            if pd.api.types.is_string_dtype(cells.dropna())
        }
        if not any(lengths.values()):
            raise InputError("minilm needs a column of text. For numbers, use --encoder table.")
        self.column_ = max(lengths, key=lengths.__getitem__)
        context.note(f"minilm read the column {self.column_}.")
        return self.transform(items, context)

    def transform(self, items: Table, context: Context) -> np.ndarray:
        import torch

        if self.column_ not in items.frame:
            raise InputError(f"The input lacks the column {self.column_!r}, which the model uses.")
        cells = items.frame[self.column_].astype("string").fillna("")
        of_item, texts = pd.factorize(cells, sort=True)
        tokenizer, model = _load(self.weights or MODEL, context.device)
        tokens = tokenizer(list(texts), truncation=True, max_length=self.max_tokens)["input_ids"]

        def embed(rows: list[int]) -> np.ndarray:
            with torch.inference_mode():
                batch = torch.tensor([tokens[row] for row in rows], device=context.device)
                return model(batch).last_hidden_state.mean(dim=1).numpy(force=True)

        batches = _batches([len(ids) for ids in tokens])
        vectors = np.empty((len(texts), model.config.hidden_size), np.float32)
        # Each batch runs on one thread, so that the number of threads cannot change a sum.
        with torch_threads(1), context.progress.task("Encoding", len(texts)) as advance:
            for rows, found in zip(batches, map_ordered(embed, batches), strict=True):
                vectors[rows] = found / np.linalg.norm(found, axis=1, keepdims=True)
                advance(len(rows))
        return vectors[of_item]


def _batches(lengths: list[int]) -> list[list[int]]:
    """Positions in batches of one length each, which need no padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    groups = [list(rows) for _, rows in groupby(order, lengths.__getitem__)]
    return [rows[at : at + _BATCH] for rows in groups for at in range(0, len(rows), _BATCH)]


@lru_cache(maxsize=1)
def _load(source: Path | str, device: str) -> tuple[Any, Any]:
    from transformers import AutoTokenizer, BertModel

    try:
        model = BertModel.from_pretrained(source, use_safetensors=True, trust_remote_code=False)
        return AutoTokenizer.from_pretrained(source, trust_remote_code=False), model.to(device)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load {source}: {error} Give the model with --set minilm.weights=FOLDER."
        ) from error
