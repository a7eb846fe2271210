"""What an encoder is given. A kind of input is a subclass, which says all that is special to it."""

from __future__ import annotations

import copy
import hashlib
import shutil
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from clust.api.shelf import Shelf
from clust.errors import InputError, UnreadableItemError
from clust.threads import map_blocks, map_ordered
from clust.vectors.copies import Lookalikes

if TYPE_CHECKING:
    import pandas as pd

    from clust.api.groups import Groups

T = TypeVar("T")


class Items(ABC):
    """The things to be clustered, in input order."""

    #: What `Encoder.accepts` names, and the name of its entry point in ``clust.inputs``.
    kind: ClassVar[str]
    #: One of them in a word, as in "3 clusters in 40 clips".
    noun: ClassVar[str] = "item"
    #: The encoder that runs unless the user or the preset ``default`` names one.
    encoder: ClassVar[str | None] = None
    #: Whether `preview` or `cells` gives the report anything to show.
    can_be_shown: ClassVar[bool] = True
    #: The ending of the files that `export` writes.
    exported_as: ClassVar[str] = ""
    #: How close two vectors must lie for `same` to be asked, as a share of the distance to the
    #: 15th neighbour. At 0, only equal vectors count.
    copy_distance: ClassVar[float] = 0.0
    #: Whether `name_groups` can choose among `groups.words`.
    takes_words: ClassVar[bool] = False
    #: For previews and the like. A run gives its items one in the cache.
    shelf = Shelf()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self:
        """The items at these positions."""

    @abstractmethod
    def digest(self, row: int) -> bytes:
        """A hash of one item's content: the cache's key. May raise `UnreadableItemError`."""

    @classmethod
    def described(cls) -> str:
        """As in "the model was fitted on ..."."""
        return f"{cls.noun}s"

    @classmethod
    def from_source(cls, source: Any) -> Items | None:
        """The items of a file (a `Path`) or an object that no built-in reader takes, or None."""
        return None

    @classmethod
    def from_table(cls, table: Any, is_asked: bool) -> Items | None:
        """The items in a `Table` that is really of this kind, or that the user asks to be."""
        return None

    def joined(self, others: Self) -> Self:
        """These items and then the others: for a run that `update` added a file's rows to."""
        raise InputError(f"The {self.noun}s of several files cannot be put together.")

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` if these cannot be fitted."""

    def variety(self) -> str | None:
        """A key under which the preset ``default`` may name an encoder that suits these better."""
        return None

    def remember(self) -> Any:
        """JSON data that is saved with the run, for `as_fitted`."""
        return None

    def as_fitted(self, remembered: Any) -> Self:
        """These new items, read as the fitted ones were."""
        return self

    def preview(self, row: int) -> bytes | None:
        """A JPEG of at most 256 pixels a side, for the report."""
        return None

    @property
    def has_previews(self) -> bool:
        return type(self).preview is not Items.preview

    def picture(self, row: int, side: int) -> bytes | None:
        """A JPEG of at most `side` pixels a side, for ``clust view``."""
        return self.kept_preview(row)

    def preview_key(self, row: int) -> bytes:
        return f"preview {self.kind} ".encode() + self.digest(row)

    def kept_preview(self, row: int) -> bytes:
        return self.shelf.keep(self.preview_key(row), lambda: self.preview(row) or b"")

    def with_shelf(self, shelf: Shelf) -> Self:
        if not self.has_previews:
            return self
        other = copy.copy(self)
        other.shelf = shelf
        return other

    def cells(self) -> pd.DataFrame | None:
        """A row for each item, by which the report shows it and describes its cluster."""
        return None

    def name_groups(self, groups: Groups, context: Any) -> Sequence[str | None] | None:
        """A name for each group: empty where nothing fits, and None where it was not tried."""
        return None

    def profile(self, clusters: Sequence[np.ndarray], encoder: Any) -> dict[str, list[Any]]:
        """Further columns of clusters.csv, from the positions of each cluster's items."""
        return {}

    def export(self, path: Path) -> None:
        """Write these items to one file."""
        raise InputError(f"{self.noun.capitalize()}s cannot be exported. Use labels.csv.")

    def same(self, one: int, other: int) -> bool:
        """Whether an item with a close vector repeats another. In doubt, it does not."""
        return self.digest(one) == self.digest(other)

    def originals(self, lookalikes: Lookalikes) -> np.ndarray:
        """For each item, the one that it repeats, or -1."""
        return lookalikes.confirmed(self.copy_distance, self.same)

    def near_copies(self, lookalikes: Lookalikes, duplicate_of: np.ndarray) -> np.ndarray | None:
        """The same for edited copies, in a kind that can tell them."""
        return None

    def digests(self) -> list[bytes | UnreadableItemError]:
        """Every item's `digest`, or why it has none."""

        def attempt(row: int) -> bytes | UnreadableItemError:
            try:
                return self.digest(row)
            except UnreadableItemError as error:
                return error

        blocks = map_blocks(lambda start, stop: [*map(attempt, range(start, stop))], len(self), 16)
        return [digest for block in blocks for digest in block]

    def content(self) -> list[Any]:
        """Arrays or plain values that are equal for equal items: the checkpoints' key."""
        return self.digests()

    def reporting_to(self, unreadable: dict[int, str]) -> Self:
        """A view that enters the position of each item that it passes over, with the reason."""
        return self


class LazyItems(Items):
    """Items that are opened one by one, so that any may turn out to be unreadable."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._unreadable: dict[int, str] | None = None

    def __len__(self) -> int:
        return len(self.names)

    @abstractmethod
    def open(self, row: int) -> Any:
        """One item's content. May raise `UnreadableItemError`."""

    def glimpse(self, row: int) -> Any:
        """`open`, or a part of it that is quicker to have and fails alike."""
        return self.open(row)

    def take(self, rows: np.ndarray) -> Self:
        part = copy.copy(self)
        LazyItems.__init__(part, [self.names[row] for row in np.arange(len(self))[rows].tolist()])
        return part

    def read(self, prepare: Callable[[Any], T], *hints: Any, **named: Any) -> Iterator[T]:
        """Yield `prepare(open(row, ...))` for every readable item, in order, on all threads."""

        def attempt(row: int) -> T | UnreadableItemError:
            try:
                content = self.open(row, *hints, **named)
            except UnreadableItemError as error:
                return error
            return prepare(content)

        for row, result in enumerate(map_ordered(attempt, range(len(self)), ahead=16)):
            if not isinstance(result, UnreadableItemError):
                yield result
            elif self._unreadable is not None:
                self._unreadable[row] = str(result)

    def reporting_to(self, unreadable: dict[int, str]) -> Self:
        view = copy.copy(self)
        view._unreadable = unreadable
        return view

    def export_name(self, row: int) -> str:
        return PurePath(self.names[row]).stem + self.exported_as

    def export_one(self, row: int, path: Path) -> None:
        """Such items are exported to a folder for each cluster."""
        self.take(np.array([row])).export(path)


class Files(LazyItems):
    """A file for each item. Give `suffixes` and `open`, and folders of them can be clustered."""

    #: In lower case, with the dot.
    suffixes: ClassVar[tuple[str, ...]]
    #: Whether such files often lie beside those of another kind, as captions do, and give way.
    accompanies: ClassVar[bool] = False

    def __init__(self, root: Path, names: Sequence[str]) -> None:
        super().__init__(names)
        self.root = root
        self._digests: dict[int, bytes] = {}

    @classmethod
    def claims(cls, path: Path) -> bool:
        """Whether this file is one of them. May raise `UnreadableItemError` to have it listed."""
        return path.suffix.lower() in cls.suffixes

    @classmethod
    def listed(cls, root: Path, files: Sequence[str]) -> tuple[list[str], list[str]]:
        """The names of the items in these files, and notes on them for the user."""
        return list(files), []

    def path(self, row: int) -> Path:
        return self.root / self.names[row]

    def take(self, rows: np.ndarray) -> Self:
        part = super().take(rows)
        part._digests = {}
        return part

    def digest(self, row: int) -> bytes:
        """Of the file when it was first asked for. What `take` gives looks again."""
        if row not in self._digests:
            self._digests[row] = file_digest(self.path(row))
        return self._digests[row]

    def export_name(self, row: int) -> str:
        return self.path(row).name

    def export_one(self, row: int, path: Path) -> None:
        shutil.copy2(self.path(row), path)


def file_digest(path: Path) -> bytes:
    with open_regular(path) as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def open_regular(path: Path) -> Iterator[BufferedReader]:
    """Open a plain file; a pipe or a device could block for ever."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableItemError("not a regular file")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise UnreadableItemError(f"cannot be opened: {error.strerror}") from error
