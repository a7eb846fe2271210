"""Averages the scores of several random draws on each set, and of the sets in each group."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from clust import Pipeline
from clust.io.run import Run
from clust_bench.labelled_sets import LabelledSet, labelled_sets
from clust_bench.measure import Measurement, Settings

#: For each draw and contender, its name and its scores.
Trial = Callable[[LabelledSet, list[np.random.Generator]], Iterator[tuple[str, dict[str, float]]]]


def averaged(title: str, trial: Trial, draws: int, settings: Settings) -> Iterator[Measurement]:
    by_group: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for data in labelled_sets(settings):
        rngs = np.random.default_rng(0).spawn(1 if settings.quick else draws)
        with warnings.catch_warnings(action="ignore"):
            rows = [{"name": name, **scores} for name, scores in trial(data, rngs)]
        if rows:
            by_group[data.group].append(means := _means(pd.DataFrame(rows)))
            yield from _measurements(f"{title}: {data.name}", means)
    for group, frames in by_group.items():
        yield from _measurements(
            f"{title}: mean of {len(frames)} {group}", _means(pd.concat(frames))
        )


def fitted(data: LabelledSet, rows: Any = slice(None)) -> Run:
    return Pipeline().fit(data.x[rows] if data.frame is None else data.frame.iloc[rows]).run_


def _means(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("name", sort=False, as_index=False).mean()


def _measurements(case: str, means: pd.DataFrame) -> Iterator[Measurement]:
    for name, row in means.set_index("name").iterrows():
        yield Measurement(
            case, str(name), peer="clust" not in str(name), quality=dict(row.dropna())
        )
