"""A table's clusters in words and figures."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from clust.analysis.segments.fields import Sample, fields_of
from clust.analysis.segments.names import group_names
from clust.analysis.segments.profiles import Columns, rule_columns, value_columns


class Description:
    """Names and rules speak of the `features` alone. The columns `aside` are only profiled."""

    def __init__(
        self,
        features: pd.DataFrame,
        aside: pd.DataFrame,
        clusters: Sequence[np.ndarray],
        clocks: Collection[str],
    ) -> None:
        self._features, self._aside = features, aside
        self._clusters, self._clocks, self._sample = clusters, clocks, Sample.of(clusters)
        self._fields = fields_of(features, clusters, self._sample, clocks)

    def names(self, groups: Sequence[np.ndarray], rivals: Sequence[int]) -> list[str | None] | None:
        """Of the clusters and any further groups. None if no cluster has a rule."""
        names = group_names(self._fields, self._sample, groups, rivals) if self._fields else []
        return names if any(names[: len(self._clusters)]) else None

    def columns(self) -> Columns:
        features, fields, of = self._features, self._fields, (self._sample, self._clusters)
        others = fields_of(self._aside, self._clusters, self._sample, self._clocks)
        return {
            **(rule_columns(features, fields, *of) if fields else {}),
            **value_columns(self._aside, others, *of),
            **value_columns(features, fields, *of),
        }
