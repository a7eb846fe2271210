"""How several results on the same items differ."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from clust.api.messages import Message
from clust.errors import InputError, unknown_name
from clust.inputs.dataset import RowNumbers
from clust.io.run import Run

_CLUSTERS_SHOWN, _PARTS_SHOWN, _LEAST_SHARE = 20, 4, 0.05


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    run: Run
    #: Whether an earlier recipe's encoding served. None for a run that was made before.
    reused_encoding: bool | None = None
    folder: Path | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `clust.compare` returns. Printed, it reads as the command's output."""

    results: Sequence[Result]
    #: Why each recipe that failed did.
    errors: Mapping[str, str]

    @cached_property
    def labels(self) -> pd.DataFrame:
        """For each item, its cluster in each result, or <NA> where a result lacks it."""
        columns = {
            result.name: pd.Series(result.run.clusters.of_item, self._keys(result.run), "Int64")
            for result in self.results
        }
        return pd.concat(columns, axis=1).rename_axis("item")

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """The adjusted Rand index of each pair, on the items that both have."""
        from sklearn.metrics import adjusted_rand_score

        names = [result.name for result in self.results]
        found = pd.DataFrame(1.0, names, names)
        for one, other in combinations(names, 2):
            both = self.labels[[one, other]].dropna().to_numpy(int).T
            score = adjusted_rand_score(*both) if both.size else math.nan
            found.loc[one, other] = found.loc[other, one] = score
        return found

    def crosstab(self, one: str, other: str) -> pd.DataFrame:
        """How many items each cluster of `one` shares with each of `other`."""
        for name in (one, other):
            if name not in self.labels:
                raise unknown_name("result", name, list(self.labels))
        return pd.crosstab(self.labels[one], self.labels[other])

    def moved(self, one: str, other: str) -> pd.Index:
        """The items that change cluster, once the clusters are paired off as well as can be."""
        from scipy.optimize import linear_sum_assignment

        table, both = self.crosstab(one, other), self.labels[[one, other]].dropna()
        ours, theirs = linear_sum_assignment(table, maximize=True)
        partner = pd.Series(table.columns[theirs], table.index[ours])
        return both.index[partner.reindex(both[one]).to_numpy(int, na_value=-1) != both[other]]

    def rows(self) -> list[dict[str, Any]]:
        """JSON data: an entry for each result, then one for each recipe that failed."""
        failed = ({"name": n, "preset": n, "error": error} for n, error in self.errors.items())
        return [*map(self._row, self.results), *failed]

    def warnings(self) -> list[Message]:
        found = [
            Message(severity, f"{result.name}: {text}")
            for result in self.results
            if result.reused_encoding is not None
            for severity, text in result.run.told()
            if severity == "warning"
        ]
        numbered = [r.run for r in self.results if isinstance(r.run.names, RowNumbers)]
        if len({_origin(run) for run in numbered} - {None}) > 1:
            text = "These runs read different files, whose rows are matched by number. See --id."
            found.append(Message("warning", text))
        return found

    def lines(self) -> list[str]:
        if not self.results:
            return []
        rows, names = self.rows()[: len(self.results)], list(self.agreement)
        lines = _score_table(rows) + ["* label_tuned"] * any(row["label_tuned"] for row in rows)
        if len(names) > 1:
            lines += ["", "Silhouette and modularity are comparable only under one encoder."]
            cells = [[name, *map(_figure, row)] for name, row in self.agreement.iterrows()]
            lines += ["", *_aligned([["Agreement (ARI)", *names], *cells], 1)]
            least = int(self.agreement.iloc[0, 1:].fillna(2).argmin()) + 1
            lines += ["", *self._changes(self.results[0], self.results[least])]
        kept = [f"Saved in {result.folder}" for result in self.results if result.folder]
        return [*lines, *[""] * bool(kept), *kept]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _keys(self, run: Run) -> pd.Index:
        """Row numbers take the ids that another run has for the same file."""
        twins = (
            other.names
            for other in (result.run for result in self.results)
            if len(other.names) == len(run.names) and _origin(other) == _origin(run)
        )
        named = (names for names in twins if not isinstance(names, RowNumbers))
        keys = pd.Index(next(named, run.names) if isinstance(run.names, RowNumbers) else run.names)
        if not keys.is_unique:
            raise InputError(f"A run has the item {keys[keys.duplicated()][0]!r} twice.")
        return keys

    def _row(self, result: Result) -> dict[str, Any]:
        record, plan, first = result.run.record(), result.run.model.plan, self.results[0].name
        agreement = self.agreement[result.name].round(4)
        return {
            "name": result.name,
            "preset": result.name,
            "out": result.folder and str(result.folder),
            "stages": [step.name for step in (plan.encoder, *plan.searched)],
            "n_clusters": record["n_clusters"],
            "scores": {step.name: record["scores"].get(step.name) for step in plan.metrics},
            "label_tuned": record["label_tuned"],
            "encode_seconds": record["timings"].get("encode", 0.0),
            "reused_encoding": bool(result.reused_encoding),
            "seconds": round(sum(record["timings"].values()), 4),
            "agreement": {name: s if s == s else None for name, s in agreement.items()},
            "moved": len(self.moved(first, result.name)) if result.name != first else 0,
        }

    def _changes(self, one: Result, other: Result) -> list[str]:
        table = self.crosstab(one.name, other.name)
        if not (total := int(table.to_numpy().sum())):
            return [f"{one.name} and {other.name} have no item in common."]
        moved, noun = len(self.moved(one.name, other.name)), one.run.kind.noun
        lines = [f"From {one.name} to {other.name}, {moved:,} of {total:,} {noun}s change cluster."]

        def title(result: Result, cluster: int) -> str:
            return f"{cluster} {result.run.clusters.names.get(cluster, '')}".strip()

        strays = (table.sum(axis=1) - table.max(axis=1)).sort_values(ascending=False, kind="stable")
        for cluster in sorted(strays.index[:_CLUSTERS_SHOWN]) if moved else ():
            shares = table.loc[cluster] / (size := table.loc[cluster].sum())
            parts = shares[shares >= min(_LEAST_SHARE, shares.max())].nlargest(_PARTS_SHOWN)
            lines.append(f"  {title(one, cluster)} ({size:,})")
            lines += [f"    {share:4.0%} to {title(other, at)}" for at, share in parts.items()]
        if moved and len(strays) > _CLUSTERS_SHOWN:
            lines.append(f"  and {len(strays) - _CLUSTERS_SHOWN:,} clusters that divide less")
        return lines


def _origin(run: Run) -> int | None:
    return None if run.fingerprints is None else int(run.fingerprints[0])


def _figure(score: float | None) -> str:
    return "undefined" if score is None or score != score else f"{score:.3f}"


def _score_table(rows: list[dict[str, Any]]) -> list[str]:
    metrics = list(dict.fromkeys(name for row in rows for name in row["scores"]))
    table = [["result", "stages", "K", *metrics, "encode", "total"]]
    for row in rows:
        scores = (_figure(row["scores"][name]) if name in row["scores"] else "" for name in metrics)
        encode = "reused" if row["reused_encoding"] else f"{row['encode_seconds']:.1f} s"
        name, stages = row["name"] + "*" * row["label_tuned"], " > ".join(row["stages"])
        table.append(
            [name, stages, str(row["n_clusters"]), *scores, encode, f"{row['seconds']:.1f} s"]
        )
    return _aligned(table, 2)


def _aligned(table: list[list[str]], texts: int) -> list[str]:
    """The first columns hold `texts`, and the others figures."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join((c.ljust if at < texts else c.rjust)(widths[at]) for at, c in enumerate(row))
        for row in table
    ]
