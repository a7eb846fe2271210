"""What an encoder is given: vectors, a table or images."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeVar

import numpy as np

from clust.threads import map_ordered

if TYPE_CHECKING:
    import pandas as pd
    from PIL.Image import Image

ItemKind = Literal["vectors", "table", "images"]
T = TypeVar("T")


class Items(ABC):
    """The things to be clustered, in input order."""

    kind: ClassVar[ItemKind]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self:
        """The items at these positions."""


class Vectors(Items):
    """Finite numbers, one row per item. What `take` picks is copied only once it is read."""

    kind = "vectors"

    def __init__(self, values: np.ndarray, rows: np.ndarray | None = None) -> None:
        self._source, self._rows = values, rows

    @cached_property
    def values(self) -> np.ndarray:
        return self._source if self._rows is None else self._source[self._rows]

    def __len__(self) -> int:
        return len(self._source if self._rows is None else self._rows)

    def take(self, rows: np.ndarray) -> Self:
        own = np.arange(len(self._source)) if self._rows is None else self._rows
        return type(self)(self._source, own[rows])

    def __reduce__(self) -> tuple[type[Self], tuple[np.ndarray]]:
        return type(self), (self.values,)


@dataclass(frozen=True, eq=False)
class Table(Items):
    """Named columns of numbers, dates and text, which may have gaps."""

    kind = "table"
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.frame.iloc[rows])

    @staticmethod
    def column_key(name: str) -> str:
        """Equal for names that differ only in letter case, spaces and underscores."""
        return re.sub(r"[\s_]+", "", name.casefold())

    def arranged(self, names: Sequence[str]) -> Self:
        """Just these columns, in this order, if it has them all under some spelling."""
        own = {self.column_key(str(name)): name for name in self.frame}
        found = [name if name in self.frame else own.get(self.column_key(name)) for name in names]
        return self if None in found else type(self)(self.frame[found])


class UnreadableImageError(Exception):
    """A picture cannot be decoded; the message is the reason."""


class Images(Items):
    """Pictures that are decoded only when read. Each comes upright, as 8-bit RGB."""

    kind = "images"

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        #: Position -> reason, for each picture that `read` has passed over.
        self.unreadable: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.names)

    @abstractmethod
    def open(self, row: int, min_side: int | None = None) -> Image:
        """Decode one picture, perhaps reduced, but never to a short side under `min_side`."""

    @abstractmethod
    def digest(self, row: int) -> bytes:
        """A hash of the picture's content. Like `open`, it may raise `UnreadableImageError`."""

    def read(self, prepare: Callable[[Image], T], min_side: int | None = None) -> Iterator[T]:
        """Yield `prepare(picture)` for every readable picture, in order, working on all threads."""

        def attempt(row: int) -> T | UnreadableImageError:
            try:
                picture = self.open(row, min_side)
            except UnreadableImageError as error:
                return error
            return prepare(picture)

        for row, result in enumerate(map_ordered(attempt, range(len(self)), ahead=16)):
            if isinstance(result, UnreadableImageError):
                self.unreadable[row] = str(result)
            else:
                yield result
