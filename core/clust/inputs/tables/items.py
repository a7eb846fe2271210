"""The rows of a table. Importing this does not load pandas."""

from __future__ import annotations

import dataclasses
import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clust.api.items import Items
from clust.vectors.copies import Lookalikes

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True, eq=False)
class Table(Items):
    """Named columns of numbers, dates and text, which may have gaps."""

    kind = "table"
    noun = "row"

    frame: pd.DataFrame
    #: Whether the user picked these columns.
    chosen: bool = False
    #: For each column whose numbers or dates could be read in two ways, the doubt in a sentence.
    guessed: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def described(cls) -> str:
        return "a table"

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, frame=self.frame.iloc[rows])

    @staticmethod
    def column_key(name: str) -> str:
        """Equal for names that differ only in letter case, spaces and underscores."""
        return re.sub(r"[\s_]+", "", name.casefold())

    def digest(self, row: int) -> bytes:
        return hashlib.sha256(self._heading + repr(self._rows[row].tolist()).encode()).digest()

    @cached_property
    def _heading(self) -> bytes:
        return repr(list(self.frame)).encode()

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.frame.to_numpy(object)

    def content(self) -> list[Any]:
        from pandas.util import hash_pandas_object

        rows = hash_pandas_object(self.frame, index=False).to_numpy()
        return [list(self.frame.dtypes.items()), self.chosen, rows]

    def remember(self) -> list[str]:
        return list(self.frame)

    def as_fitted(self, remembered: Sequence[str]) -> Self:
        """Just the fitted columns, in their order, if it has them all under some spelling."""
        own = {self.column_key(str(name)): name for name in self.frame}
        found = [n if n in self.frame else own.get(self.column_key(n)) for n in remembered]
        return self if None in found else dataclasses.replace(self, frame=self.frame[found])

    def cells(self) -> pd.DataFrame:
        return self.frame

    def originals(self, lookalikes: Lookalikes) -> np.ndarray:
        """Rows that agree in every column but a serial number.

        Equal vectors are not enough: the encoder fills blanks, and leaves names and notes out.
        """
        columns = (cells for _, cells in self.frame.items())
        telling = (
            cells for cells in columns if not (cells.dtype.kind in "iuf" and cells.is_unique)
        )
        return lookalikes.equal(cells.factorize(use_na_sentinel=False)[0] for cells in telling)
