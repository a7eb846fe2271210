"""The rows of a table. Importing this does not load pandas."""

from __future__ import annotations

import dataclasses
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clust.api.items import Items
from clust.inputs.tables.roles import ColumnType, match_columns
from clust.vectors.copies import Lookalikes

if TYPE_CHECKING:
    import pandas as pd

    from clust.analysis.segments.description import Description
    from clust.api.groups import Groups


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
    #: What the user declared, by column.
    types: Mapping[str, ColumnType] = dataclasses.field(default_factory=dict)
    #: The columns that are shown and profiled, but not clustered.
    aside: pd.DataFrame | None = None
    #: The one among them that names the rows.
    id: str | None = None
    #: That of the data frame which the rows came from.
    index: pd.Index | None = None
    #: How each column was read, and the conventions that the table proved; see `Reading`.
    readings: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    conventions: Sequence[str] = ()

    @property
    def texts(self) -> tuple[str, ...]:
        """The columns that the user declared as text."""
        return tuple(
            n for n, given in self.types.items() if given.kind == "text" and n in self.frame
        )

    def vectors(self) -> dict[str, list[str]]:
        """For each column that held lists of numbers, the columns ``name[0]``, ... of `frame`."""
        found: dict[str, list[str]] = {}
        for name in self.frame:
            if isinstance(name, str) and (part := re.fullmatch(r"(.*)\[\d+\]", name, re.S)):
                found.setdefault(part[1], []).append(name)
        # A footnote's mark, as in "GDP[2]", looks alike.
        return {name: parts for name, parts in found.items() if f"{name}[0]" in parts}

    @classmethod
    def described(cls) -> str:
        return "a table"

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: np.ndarray) -> Self:
        aside = None if self.aside is None else self.aside.iloc[rows]
        index = None if self.index is None else self.index[rows]
        return dataclasses.replace(self, frame=self.frame.iloc[rows], aside=aside, index=index)

    def joined(self, others: Self) -> Self:
        """These rows and then the others, which were read as these were."""
        import pandas as pd

        respelled = {theirs: own for own, theirs in others.find_columns(self.frame).items()}
        frames = [self.frame, others.frame.rename(columns=respelled)]
        frame = pd.concat(frames, ignore_index=True).reindex(columns=self.frame.columns)
        asides = [t.frame[[]] if t.aside is None else t.aside for t in (self, others)]
        aside = pd.concat(asides, ignore_index=True)[list(asides[0])]
        index = (
            None if self.index is None or others.index is None else self.index.append(others.index)
        )
        return dataclasses.replace(self, frame=frame, aside=aside, index=index)

    def find_columns(self, names: Iterable[str]) -> dict[str, str]:
        """Those of `names` that `frame` has, each with its spelling there."""
        return match_columns(names, self.frame)

    @staticmethod
    def category_key(value: str) -> str:
        """Equal for spellings of one category."""
        return value.lower().rstrip(".")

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

        # Column by column, pandas takes seconds over a wide table.
        is_plain = self.frame.dtypes.to_numpy() == np.dtype(float)
        others = self.frame.loc[:, ~is_plain]
        return [
            list(self.frame),
            list(map(str, others.dtypes.items())),
            self.chosen,
            repr((self.types, self.readings)),
            self.frame.loc[:, is_plain].to_numpy().T,
            None if others.empty else hash_pandas_object(others, index=False).to_numpy(),
        ]

    def remember(self) -> dict[str, Any]:
        return {
            "columns": list(self.frame),
            "readings": dict(self.readings),
            "conventions": list(self.conventions),
            "types": {name: dataclasses.asdict(given) for name, given in self.types.items()},
            "id": self.id,
        }

    def as_fitted(self, remembered: Mapping[str, Any]) -> Self:
        """Just the fitted columns, in their order, if it has them all under some spelling."""
        found = [*self.find_columns(wanted := remembered["columns"]).values()]
        is_whole = len(found) == len(wanted)
        return dataclasses.replace(self, frame=self.frame[found]) if is_whole else self

    def cells(self) -> pd.DataFrame:
        """The id, the columns that may be clustered, and the others."""
        if self.aside is None or self.aside.empty:
            return self.frame
        import pandas as pd

        first = 1 if self.id else 0
        return pd.concat(
            [self.aside.iloc[:, :first], self.frame, self.aside.iloc[:, first:]], axis=1
        )

    def name_groups(self, groups: Groups, context: Any) -> Sequence[str | None] | None:
        count = groups.n_clusters
        rivals = [-2] * count + groups.parent[count:].tolist()
        return self._described(groups.members[:count], groups.encoder).names(groups.members, rivals)

    def profile(self, clusters: Sequence[np.ndarray], encoder: Any) -> dict[str, list[Any]]:
        """Without an encoder there are no rules, as other things were clustered."""
        return self._described(clusters, encoder).columns()

    def _described(self, clusters: Sequence[np.ndarray], encoder: Any) -> Description:
        import pandas as pd

        from clust.analysis.segments.description import Description

        used = encoder and encoder.used_columns()
        used = dict.fromkeys(self.frame, encoder is not None) if used is None else used
        parts = {*chain(*self.vectors().values())}
        names = [name for name in self.frame if name in used and name not in parts]
        features = self.frame[[name for name in names if used[name]]]
        aside = self.frame[[name for name in names if not used[name]]]
        if self.aside is not None:
            aside = pd.concat([self.aside.iloc[:, 1 if self.id else 0 :], aside], axis=1)
        clocks = [name for name, memo in self.readings.items() if memo.get("kind") == "clock"]
        return Description(features, aside, clusters, clocks)

    def originals(self, lookalikes: Lookalikes) -> np.ndarray:
        """Rows that agree in every column but a serial number.

        Equal vectors are not enough: the encoder fills blanks, and leaves names and notes out.
        """
        columns = (cells for _, cells in self.frame.items())
        telling = (
            cells for cells in columns if not (cells.dtype.kind in "iuf" and cells.is_unique)
        )
        return lookalikes.equal(cells.factorize(use_na_sentinel=False)[0] for cells in telling)
