"""How much each part counts: a repeated fact once, and a column without groups little."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from clust import Table
from clust.linalg import principal_axes
from clust_plugins.standard.encoders.tables import evidence
from clust_plugins.standard.encoders.tables.column import Rule
from clust_plugins.standard.encoders.tables.parts import (
    Columns,
    encode,
    fair_sample,
    is_number,
    members,
    values_of,
)

#: The most that a column without groups keeps of its size; and all of them, of the variance.
TURNED_DOWN, TURNED_DOWN_SHARE = 0.1, 0.02
#: Every pair of parts is compared, so a wider table is left as it is.
MOST_PARTS = 1000
FEWEST_ROWS, ENOUGH_ROWS = 20, 200
_MOST_ROWS, _MOST_WORK = 20_000, 5 * 10**8


def weigh(
    rules: list[Rule], columns: Columns, table: Table, fixed: Collection[str], is_auto: bool
) -> list[Rule]:
    """The rules with their weights. The `fixed` columns are never turned down."""
    rules = [dict(rule) for rule in rules]
    if is_auto and 1 < len(rules) <= MOST_PARTS:
        most = min(_MOST_ROWS, _MOST_WORK // len(rules) ** 2)
        if len(rows := fair_sample(list(columns.values()), most)) >= FEWEST_ROWS:
            sample = {name: column.take(rows) for name, column in columns.items()}
            blocks = encode(rules, sample)
            is_copy = _count_once(rules, sample, blocks)
            _turn_down(rules, sample, blocks, is_copy, fixed)
    for rule in rules:
        names = [rule["name"], *(member["name"] for member in members(rule))]
        if weights := [w for n in names if n in table.types and (w := table.types[n].weight)]:
            rule |= {"weight": weights[0], "declared": True}
            rule.pop("repeats", None)
    return rules


def _count_once(rules: list[Rule], sample: Columns, blocks: list[np.ndarray]) -> np.ndarray:
    """Returns which pairs of parts share a fact."""
    facts = []
    for rule, block in zip(rules, blocks, strict=True):
        if "shares" in rule:
            codes = sample[rule["name"]].codes(rule["levels"])
            facts.append(codes[:, None] == np.arange(len(rule["levels"])))
        else:
            facts.append(block if is_number(rule) else np.zeros((len(block), 1)))
    owners = np.repeat(np.arange(len(rules)), [fact.shape[1] for fact in facts])
    counts, is_copy = evidence.repeats(np.hstack(facts).astype(np.float32), owners)
    for at, rule in enumerate(rules):
        if (own := counts[owners == at]).max() > 1:
            rule["repeats"] = own.tolist()
            rule |= {"weight": 1 / math.sqrt(own[0])} if is_number(rule) else {}
    return is_copy


def _turn_down(
    rules: list[Rule],
    sample: Columns,
    blocks: list[np.ndarray],
    is_copy: np.ndarray,
    fixed: Collection[str],
) -> None:
    """Groups show in a column as a valley, or as a tie to another column."""
    codes, owners, is_live = [], [], np.zeros(len(rules), bool)
    for at, (rule, block) in enumerate(zip(rules, blocks, strict=True)):
        if "levels" in rule:
            bins = [evidence.common_levels(sample[rule["name"]].codes(rule["levels"]))]
        else:
            views = _views(rule, sample, block)
            bins = [evidence.quantile_bins(view) for view in views]
            # Filled gaps would make a peak of their own.
            known = ~sample[members(rule)[0]["name"]].gaps(members(rule)[0])
            is_live[at] = rule.get("form") in ("vector", "counts") or any(
                evidence.has_valley(view[known]) for view in views
            )
        codes += bins
        owners += [at] * len(bins)
    # Among few rows a tie is easily missed, so its lack counts only beside plain groups.
    if len(blocks[0]) < ENOUGH_ROWS and not is_live.any():
        return
    tied = evidence.related(codes, np.array(owners), is_copy[np.ix_(owners, owners)])
    is_live[np.array(owners)[tied]] = True
    if not is_live.any():
        return
    is_live |= [any(part["name"] in fixed for part in [rule, *members(rule)]) for rule in rules]
    variances = np.array([block.var(axis=0).sum() for block in blocks])
    share = variances[is_live].sum() / max(variances[~is_live].sum(), 1e-12)
    weight = float(f"{min(TURNED_DOWN, math.sqrt(TURNED_DOWN_SHARE * share)):.2g}")
    for at in np.flatnonzero(~is_live).tolist():
        rules[at] |= {"weight": rules[at].get("weight", 1) * weight, "idle": True}


def _views(rule: Rule, sample: Columns, block: np.ndarray) -> np.ndarray:
    """A few numbers for each row that show what the part holds, (count, N)."""
    if rule.get("form") in ("place", "circle"):
        return np.nan_to_num(values_of(rule, sample)).T
    if block.shape[1] == 1:
        return block.T.astype(np.float64)
    return np.einsum("nd,dk->kn", block, principal_axes(block[:2000], 4))
