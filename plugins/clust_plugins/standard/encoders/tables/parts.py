"""A table's parts: single columns, and those that make a whole. Each has a rule.

A rule holds a column's ``name``, ``kind`` and ``position``; a whole's has a ``form``, and those
of its ``members``. A key that is absent means that the step is left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from clust import ColumnType, InputError, Table
from clust.algorithms.counts import are_counts
from clust.threads import map_ordered
from clust_plugins.standard.encoders.tables import meanings, wholes
from clust_plugins.standard.encoders.tables.categories import encode_categories, learn_categories
from clust_plugins.standard.encoders.tables.column import Column, Rule
from clust_plugins.standard.encoders.tables.numbers import encode_numbers, learn_numbers

Columns = Mapping[str, Column]

_UNDECLARED = ColumnType()
_BLOCK_VALUES = 1 << 18
#: What a whole learns settles long before this many values.
_MOST_VALUES = 10**7


def members(rule: Rule) -> list[Rule]:
    return rule.get("members", [rule])


def is_number(rule: Rule) -> bool:
    return "form" not in rule and (rule["kind"] != "categories" or "places" in rule)


def plan_parts(every: list[Column], used: Columns, table: Table, is_auto: bool) -> list[Rule]:
    """A rule for each part, with nothing learned yet."""
    free = {
        column.name: {"name": column.name, "kind": column.kind, "position": at}
        for at, column in enumerate(every)
        if column.name in used
    }
    rules: list[Rule] = []

    def join(name: str, form: str, names: Sequence[str], **more: object) -> None:
        rules.append({"name": name, "form": form, "members": [*map(free.pop, names)], **more})

    kinds = {name: given.kind for name, given in table.types.items() if name in used}
    for name, names in table.vectors().items() if is_auto else ():
        names = [part for part in names if part in used and used[part].kind == "numbers"]
        if len(names) >= wholes.SHORTEST_VECTOR and name not in kinds:
            join(name, "vector", names)
    known = [used[name] for name in free if is_auto or name in kinds]
    for latitude, longitude in meanings.places(known, kinds):
        join(f"{latitude.name} with {longitude.name}", "place", [latitude.name, longitude.name])
    if alone := [name for name in free if kinds.get(name) in ("latitude", "longitude")]:
        raise InputError(f"Column {alone[0]!r} is half a place. Declare the other half too.")
    if counts := _counts([used[name] for name in free], kinds, is_auto):
        join(f"{counts[0]} to {counts[-1]}", "counts", counts)
    for name in list(free):
        given = table.types.get(name, _UNDECLARED)
        if given.kind == "text":
            join(name, "vector", [name])
        elif is_auto or given.kind:
            was_clock = table.readings.get(name, {}).get("kind") == "clock"
            free[name] |= meanings.meaning(used[name], given, was_clock)
            if period := free[name].pop("period", None):
                join(name, "circle", [name], period=period)
        if name in free and (given.kind or not is_auto or used[name].kind != "numbers"):
            free[name]["log"] = given.kind == "log"
    return sorted([*free.values(), *rules], key=lambda rule: members(rule)[0]["position"])


def _counts(columns: list[Column], kinds: Mapping[str, str], is_auto: bool) -> list[str]:
    if declared := [column.name for column in columns if kinds.get(column.name) == "count"]:
        if len(declared) < 2:
            raise InputError("Counts are divided by their row's total, so declare two or more.")
        return declared
    numbers = [c for c in columns if c.kind == "numbers" and not kinds.get(c.name) and is_auto]
    first = np.array([column.values[:1] for column in numbers]).ravel()
    numbers = [column for column, value in zip(numbers, first, strict=True) if not value % 1 > 0]
    if not numbers:
        return []
    rows = np.nan_to_num(np.column_stack([column.values for column in numbers]), copy=False)
    is_count = ((rows >= 0) & (rows == rows.round())).all(axis=0)
    if is_count.mean() < 0.9 or not are_counts(rows[:, is_count]):
        return []
    return [column.name for column, counts in zip(numbers, is_count, strict=True) if counts]


def learn(rules: list[Rule], columns: Columns, is_auto: bool) -> list[Rule]:
    """From the distinct rows."""
    learned = list(rules)

    def numbers(block: list[int]) -> list[Rule]:
        values = np.array([columns[rules[at]["name"]].numbers(rules[at]) for at in block])
        return learn_numbers(values, [rules[at].pop("log", None) for at in block], is_auto)

    blocks = list(_blocks_of_numbers(rules, columns))
    for block, found in zip(blocks, map_ordered(numbers, blocks), strict=True):
        for at, rule in zip(block, found, strict=True):
            learned[at] = rules[at] | rule
    for at, rule in enumerate(rules):
        if "form" in rule:
            own = [columns[member["name"]] for member in rule["members"]]
            rows = fair_sample(own, max(2000, min(100_000, _MOST_VALUES // len(own))))
            part = {column.name: column.take(rows) for column in own}
            learned[at] = wholes.learn_whole(rule, values_of(rule, part))
        elif not is_number(rule):
            rule.pop("log", None)
            learned[at] = rule | learn_categories(columns[rule["name"]])
    return learned


def encode(rules: list[Rule], columns: Columns) -> list[np.ndarray]:
    """Each part's coordinates, (N, width) in float32."""

    def numbers(block: list[int]) -> np.ndarray:
        own = [rules[at] for at in block]
        return encode_numbers(np.array([columns[r["name"]].numbers(r) for r in own]), own)

    blocks, found = list(_blocks_of_numbers(rules, columns)), dict[int, np.ndarray]()
    for block, values in zip(blocks, map_ordered(numbers, blocks), strict=True):
        found |= dict(zip(block, values[:, :, None], strict=True))
    for at, rule in enumerate(rules):
        if "form" in rule:
            found[at] = wholes.encode_whole(rule, values_of(rule, columns))
        elif at not in found:
            found[at] = encode_categories(columns[rule["name"]], rule)
    return [found[at] for at in range(len(rules))]


def values_of(whole: Rule, columns: Columns) -> np.ndarray:
    """(N, d) with NaN for a gap; of a text, its vector."""
    if (first := columns[whole["members"][0]["name"]]).vectors is not None:
        return first.vectors[np.nan_to_num(first.values, nan=-1).astype(np.intp)]
    return np.column_stack([columns[part["name"]].numbers(part) for part in whole["members"]])


def fair_sample(columns: Sequence[Column], most: int) -> np.ndarray:
    """Positions of rows, whatever the order of rows and columns or the units."""
    marks = np.zeros(len(columns[0].values), np.uint64)
    for column in columns:
        ranks = np.unique(column.values, return_inverse=True)[1]
        if column.levels is not None:
            ranks = column.codes(sorted(column.levels))
        marks += pd.util.hash_array(ranks)
    return np.argsort(marks, kind="stable")[:most]


def _blocks_of_numbers(rules: list[Rule], columns: Columns) -> Iterator[list[int]]:
    numbers = [at for at, rule in enumerate(rules) if is_number(rule)]
    step = max(1, _BLOCK_VALUES // len(next(iter(columns.values())).values)) if numbers else 1
    return (numbers[start : start + step] for start in range(0, len(numbers), step))
