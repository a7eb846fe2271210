"""What the user says about a table's columns. Importing this does not load pandas."""

from __future__ import annotations

import dataclasses
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from clust.errors import InputError, unknown_name

NUMERIC_TYPES = ("number", "log", "count", "cycle", "latitude", "longitude")
_TYPES = (*NUMERIC_TYPES, "category", "order", "date", "text", "weight")
_EXAMPLES = {
    "number": "number, number:point or number:comma",
    "cycle": "cycle:24, with the period",
    "order": "order:low,medium,high, with each value once",
    "date": "date or date:%d/%m/%Y",
    "weight": "weight:2, with a number over 0 and up to 1,000",
}
_HEAVIEST = 1000


@dataclasses.dataclass(frozen=True)
class ColumnType:
    """One column's ``--column NAME=TYPE``. What is left empty is found from the cells."""

    kind: str = ""
    #: A date's format, or a number's decimal mark.
    form: str = ""
    order: tuple[str, ...] = ()
    period: float = 0.0
    weight: float | None = None

    @classmethod
    def parse(cls, name: str, texts: str | Sequence[str]) -> ColumnType:
        fields: dict[str, Any] = {}
        for text in [texts] if isinstance(texts, str) else texts:
            kind, _, detail = text.partition(":")
            if (kind := kind.strip().lower()) not in _TYPES:
                raise unknown_name("column type", kind, _TYPES)
            try:
                fields |= _fields(kind, detail)
            except ValueError:
                raise InputError(
                    f"Column {name!r} cannot be {text!r}. Write {_EXAMPLES.get(kind, kind)}."
                ) from None
        return cls(**fields)


def _fields(kind: str, detail: str) -> dict[str, Any]:
    if kind == "weight" and 0 < float(detail) <= _HEAVIEST:
        return {"weight": float(detail)}
    if kind == "cycle" and 0 < float(detail) < math.inf:
        return {"kind": kind, "period": float(detail)}
    if kind == "order":
        order = tuple(value.strip() for value in detail.split("<" if _is_chain(detail) else ","))
        if len({value.lower() for value in order} - {""}) == len(order) > 1:
            return {"kind": kind, "order": order}
    elif (
        not detail
        or (kind == "date" and "%" in detail)
        or (kind == "number" and detail in ("point", "comma"))
    ):
        return {"kind": kind, "form": detail}
    raise ValueError(detail)


def _is_chain(order: str) -> bool:
    """``low<high``, for values that hold commas; in ``<5,5 to 9`` the sign is part of a value."""
    return "<" in order and not re.search(r"(^|,)\s*<", order)


@dataclasses.dataclass(frozen=True)
class ColumnRoles:
    labels: str | None = None
    #: The columns to cluster by. None leaves the choice to the encoder.
    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    id: str | None = None
    types: Mapping[str, ColumnType] = dataclasses.field(default_factory=dict)
    #: For new rows: what `Table.remember` gave for the fitted ones.
    fitted: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def readings(self) -> Mapping[str, Mapping[str, Any]]:
        return self.fitted.get("readings", {})

    @property
    def names_columns(self) -> bool:
        return bool(self.columns is not None or self.exclude or self.id or self.types)

    def resolved(self, names: Collection[str]) -> ColumnRoles:
        """With each name as the table spells it."""

        def spelled(given: Sequence[str]) -> list[str]:
            listed = [given] if isinstance(given, str) else given
            return [find_column(str(name), names) for name in listed]

        roles = dataclasses.replace(
            self,
            labels=self.labels and find_column(self.labels, names, "labels column"),
            columns=None if self.columns is None else spelled(self.columns),
            exclude=spelled(self.exclude),
            id=self.id and find_column(self.id, names, "id column"),
            types=dict(zip(spelled(list(self.types)), self.types.values(), strict=True)),
        )
        for name, role in ((roles.labels, "holds the labels"), (roles.id, "is the id")):
            if name in (roles.columns or ()):
                raise InputError(f"Column {name!r} {role}, so it cannot also be a feature.")
        return roles


def column_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", name.casefold())


def match_columns(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Each wanted name's own column, or else the only free one with its `column_key`, if any."""
    asked, present, free = dict.fromkeys(wanted), set(names), defaultdict(list)
    for name in present.difference(asked):
        free[column_key(str(name))].append(name)
    found = ((n, [n] if n in present else free.pop(column_key(str(n)), [])) for n in asked)
    return {name: own[0] for name, own in found if len(own) == 1}


def find_column(wanted: str, names: Collection[str], what: str = "column") -> str:
    if wanted in names:
        return wanted
    if not (found := match_columns([wanted], names)):
        raise unknown_name(what, wanted, names)
    return found[wanted]
