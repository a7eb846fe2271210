"""The `columns` encoder."""

import dataclasses
from typing import Any, Literal

import numpy as np

from clust import Context, Encoder, InputError, Table, Vectors, option
from clust.linalg import map_rows, unit_rows
from clust_plugins.standard.encoders.tables.categories import category_width

#: In standard deviations: no real value lies this far out, and float32 can still square it.
_FARTHEST = 1e15


class Columns(Encoder):
    """Takes the columns that `table` would, in their own order and units, under one plain scaling.

    Gaps get the column's median. Dates and categories, which have no units, are coded as there.
    The scaling `within` is `minmax`, then the linear map that makes K clusters round.
    """

    accepts = ("table", "vectors")
    #: For the scaling `within`, and for encoders that train on these columns.
    most_columns = 4096

    scaling: Literal["none", "minmax", "maxabs", "zscore", "unit_rows", "within"] = option(
        "none", "How the columns, or the rows, are brought to one scale"
    )

    @property
    def needs_n_clusters(self) -> bool:
        return self.scaling == "within"

    def fit_transform(self, items: Table | Vectors, context: Context) -> np.ndarray:
        self.table_ = _table_state(items, context) if isinstance(items, Table) else None
        rows = self._raw(items, context)
        low, high = rows.min(axis=0), rows.max(axis=0)
        zero = np.zeros_like(low)
        self.shift_, scale = {
            "minmax": (low, high - low),
            "within": (low, high - low),
            "maxabs": (zero, np.maximum(high, -low)),
            "zscore": (rows.mean(axis=0), np.where(high > low, rows.std(axis=0), 0)),
        }.get(self.scaling, (zero, zero))
        self.scale_ = np.where(scale > 0, scale, 1)
        if self.scaling == "within":
            from clust_plugins.standard.encoders.whitening import within_cluster_whitening

            if (width := rows.shape[1]) > self.most_columns:
                raise InputError(
                    f"The scaling within takes at most {self.most_columns:,} columns, "
                    f"not {width:,}."
                )
            scaled = (rows - self.shift_) / self.scale_
            self.turn_ = within_cluster_whitening(scaled, context.n_clusters, context.rng())
        return self._scaled(rows)

    def transform(self, items: Table | Vectors, context: Context) -> np.ndarray:
        rows = self._raw(items, context)
        if rows.shape[1] != len(self.scale_):
            raise InputError(
                f"The model was fitted on {len(self.scale_)} columns, but the input has "
                f"{rows.shape[1]}."
            )
        return self._scaled(rows)

    def _raw(self, items: Table | Vectors, context: Context) -> np.ndarray:
        if self.table_ is None:
            if isinstance(items, Table):
                raise InputError("The model was fitted on an array of vectors, not a table.")
            return items.values.astype(np.float64)
        table = context.registry.load("encoder", "table")().restore(self.table_)
        rows, at = table.transform(items, context).astype(np.float64), 0
        for rule in table.rules_:
            if rule["kind"] == "numbers":
                rows[:, at] = rows[:, at] * rule["scale"] + rule["centre"]
            at += category_width(rule) if "levels" in rule else 1
        return rows

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        if self.scaling == "unit_rows":
            return unit_rows(rows)
        rows = (rows - self.shift_) / self.scale_
        if self.scaling == "within":
            # Rounded, so that equal rows stay equal wherever BLAS meets them.
            return map_rows(lambda block: (block @ self.turn_).astype(np.float32), rows)
        return rows


def _table_state(items: Table, context: Context) -> dict[str, Any]:
    """What `table` learns, with the columns in their own order and no value held back."""
    table = context.registry.load("encoder", "table")(treatment="plain")
    # Each column stays one, so it is read as declared but neither bent nor weighed.
    table.fit_transform(dataclasses.replace(items, types={}), context)
    table.rules_.sort(key=lambda rule: rule["position"])
    for rule in table.rules_:
        if rule["kind"] == "numbers":
            reach = _FARTHEST * rule["scale"]
            rule.update(low=rule["centre"] - reach, high=rule["centre"] + reach)
    return table.learned()
