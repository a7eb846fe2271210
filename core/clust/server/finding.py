"""The searches that need more than the page holds."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from clust.api.context import Context
from clust.engine.model import Model
from clust.engine.views import main_view
from clust.errors import InputError
from clust.escaping import printable
from clust.linalg import map_rows, unit_rows

if TYPE_CHECKING:
    import pandas as pd

_MOST_FOUND = 300
#: As people type what Unicode does not take apart.
_TYPED = str.maketrans(
    dict(zip("ØŁĐÐĦÆŒÞ\u2018\u2019", [*"OLDDH", "AE", "OE", "TH", *"''"], strict=True))
)


def nearest_items(model: Model, item: int) -> list[int]:
    """Copies are one row, of which one item stands for all."""
    space, row = model.reference, model.rows.of_item[item]
    found = space.nearest(space.vectors[row : row + 1], _MOST_FOUND + 1)[0][0]
    return model.rows.first[found[found != row]].tolist()


def reads_phrases(model: Model) -> bool:
    return any(hasattr(step.component, "encode_phrases") for step in model.plan.encoders)


def closest_in_meaning(model: Model, text: str, context: Context) -> list[int]:
    encoder, values = main_view(model.plan.encoder.component, model.encoded.values)
    if not (encode := getattr(encoder, "encode_phrases", None)):
        raise InputError("Finding by meaning needs a run with the encoder siglip or text.")
    phrase = encode([text], context)[0]
    cosines = map_rows(lambda rows: unit_rows(rows.astype("f4")) @ phrase, values)
    return np.argsort(-cosines[model.rows.of_item], kind="stable")[:_MOST_FOUND].tolist()


class CellSearch:
    """Finds words in whole cells, of which the page may hold only the start."""

    def __init__(self, frame: pd.DataFrame, names: Sequence[str]) -> None:
        self._frame, self._names = frame, names

    def __call__(self, text: str) -> list[int]:
        words = folded(text).split()
        return [at for at, line in enumerate(self._lines) if all(word in line for word in words)]

    @cached_property
    def _lines(self) -> list[str]:
        from clust.report.cells import cell_text

        # Numbers are left to the page: a wide table has millions, and nobody looks for them.
        texts = (map(cell_text, c) for _, c in self._frame.items() if c.dtype.kind not in "fc")
        rows = zip(map(printable, self._names), *texts, strict=True)
        return [folded("\n".join(row)) for row in rows]


def folded(text: str) -> str:
    """Without case, accents and ligatures. `folded` in report/scripts/find.js does the same."""
    if text.isascii():
        return text.upper()
    return _marks().sub("", unicodedata.normalize("NFKD", text).lower().upper()).translate(_TYPED)


@cache
def _marks() -> re.Pattern[str]:
    characters = map(chr, range(sys.maxunicode + 1))
    return re.compile(f"[{''.join(c for c in characters if unicodedata.category(c) == 'Mn')}]")
