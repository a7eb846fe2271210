"""Says what the encoder did."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from clust import Context
from clust.errors import listed
from clust_plugins.standard.encoders.tables.column import Rule
from clust_plugins.standard.encoders.tables.parts import Columns, members

_FORMS = {
    "vector": "vectors, by direction",
    "counts": "counts, by their row's total and on a log scale",
    "place": "places on the globe",
    "circle": "points on a circle",
}


def on_use(rules: list[Rule], context: Context) -> None:
    uses, weights = defaultdict(list), defaultdict(list)
    for rule in rules:
        uses[_use(rule)].append(_title(rule))
        if rule.get("declared"):
            weights["Weighed as declared"].append(f"{rule['name']} ({rule['weight']:g})")
        elif rule.get("idle"):
            weights["Turned down, as they show no groups"].append(rule["name"])
        elif max(rule.get("repeats", [1])) >= 1.5:
            weights["Counted once, as they repeat each other"].append(_repeated(rule))
    for use, names in uses.items():
        context.note(f"Columns used as {use}: {listed(names)}.")
    for how, names in weights.items():
        context.note(f"{how}: {listed(names)}.")


def on_gaps(rules: list[Rule], columns: Columns, context: Context) -> None:
    filled: list[str] = []
    neutral: list[str] = []
    for rule in rules:
        gaps = np.any([columns[part["name"]].gaps(part) for part in members(rule)], axis=0)
        if count := np.count_nonzero(gaps):
            (filled if "fill" in rule else neutral).append(f"{rule['name']} ({count})")
    if filled:
        context.note(f"Blank or infinite cells got their column's median: {listed(filled)}.")
    if neutral:
        context.note(f"Blank, rare or new categories count as neutral: {listed(neutral)}.")


def _use(rule: Rule) -> str:
    if "form" in rule:
        return "text" if members(rule)[0]["kind"] == "text" else _FORMS[rule["form"]]
    if "places" in rule:
        return "ordered categories"
    return "numbers on a log-like scale" if "knee" in rule else rule["kind"]


def _title(rule: Rule) -> str:
    if places := rule.get("places"):
        order = sorted(places, key=places.get)
        shown = order if len(order) < 6 else [order[0], "...", order[-1]]
        return f"{rule['name']} ({' < '.join(shown)})"
    return rule["name"]


def _repeated(rule: Rule) -> str:
    if "levels" not in rule or min(rule["repeats"]) >= 1.5:
        return rule["name"]
    return f"{rule['name']} ({rule['levels'][int(np.argmax(rule['repeats']))]})"
