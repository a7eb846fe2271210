"""The `table` encoder beside plain standardising, and how steady the segments of a table are.

Under ``--data``, labelled tables are scored, and each CSV in a folder ``business`` is resampled.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

from clust import Pipeline, Table
from clust.inputs.reading import read_input
from clust.linalg import spaced_rows
from clust_bench.labelled_sets import labelled_sets
from clust_bench.measure import Measurement, Settings, timed

#: Tables of numbers and categories, with the column of their labels and those that give it away.
_MIXED = {
    "penguins.csv": ("species", []),
    "heart_cleveland.data": ("Target", []),
    "mpg.csv": ("origin", []),
    "titanic.csv": ("survived", ["alive"]),
}
_REPEATS = 4
#: A table and a seed -> labels.
Clusterer = Callable[[pd.DataFrame, int], np.ndarray]


def run(settings: Settings) -> Iterator[Measurement]:
    with warnings.catch_warnings(action="ignore"):
        for name, frame, truth in _labelled(settings):
            for treatment in ("auto", "plain"):
                model = Pipeline(options={"table": {"treatment": treatment}})
                labels, seconds = timed(partial(model.fit_predict, frame))
                quality = {"K": model.n_clusters_, "ARI": adjusted_rand_score(truth, labels)}
                yield Measurement(name, f"clust, {treatment}", seconds, quality=quality)
        for path in sorted(settings.data.rglob("business/*.csv")) if settings.data else ():
            yield from steadiness(path, 2 if settings.quick else _REPEATS)


def steadiness(path: Path, repeats: int) -> Iterator[Measurement]:
    """The mean ARI between seeds, and between the whole table and 90% samples of it."""
    model = Pipeline().fit(path)
    assert isinstance(model.run_.items, Table)
    used = model.run_.model.plan.encoder.component.used_columns()
    frame = model.run_.items.frame[list(used or ())]
    contenders: dict[str, Clusterer] = {
        "clust": lambda part, seed: Pipeline(random_state=seed).fit_predict(part),
        "scaled k-means, by silhouette": partial(_kmeans, range(2, 11)),
        "scaled k-means, told that K": partial(_kmeans, [model.n_clusters_]),
    }
    for name, cluster in contenders.items():
        runs, seconds = timed(lambda: [cluster(frame, seed) for seed in range(repeats)])  # noqa: B023
        rng = np.random.default_rng(0)
        samples = [rng.permutation(len(frame))[: len(frame) * 9 // 10] for _ in range(repeats)]
        quality = {
            "K": len(np.unique(runs[0])),
            "seeds agree": fmean(adjusted_rand_score(*two) for two in combinations(runs, 2)),
            "samples agree": fmean(
                adjusted_rand_score(runs[0][rows], cluster(frame.iloc[rows], 0)) for rows in samples
            ),
        }
        yield Measurement(path.stem, name, seconds / repeats, name != "clust", quality=quality)


def _kmeans(counts: Any, frame: pd.DataFrame, seed: int) -> np.ndarray:
    """On standardised numbers and one-hot categories."""
    numbers = frame.select_dtypes(["number", "datetime"]).apply(pd.to_numeric)
    numbers = numbers.fillna(numbers.median())
    others = [pd.get_dummies(cells) for _, cells in frame.drop(columns=list(numbers)).items()]
    x = np.hstack([((numbers - numbers.mean()) / numbers.std()).fillna(0), *others], dtype="f4")
    found = [KMeans(count, n_init=3, random_state=seed).fit_predict(x) for count in counts]
    some = spaced_rows(np.arange(len(x)), 1500)
    return max(found, key=lambda labels: found[1:] and silhouette_score(x[some], labels[some]))


def _labelled(settings: Settings) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    yield "made-up customers", *_customers()
    for name, (column, telling) in _MIXED.items():
        for path in settings.data.rglob(name) if settings.data else ():
            data = read_input(path, labels=column, exclude=telling)
            assert isinstance(data.items, Table)
            # The heart table grades the disease, and is scored on its presence.
            truth = np.asarray(data.truth)
            yield path.stem, data.items.frame, truth.clip(max=1) if "heart" in name else truth
    for known in labelled_sets(settings):
        if known.frame is not None:
            yield known.name, known.frame, known.y


def _customers() -> tuple[pd.DataFrame, np.ndarray]:
    """Four segments, in long tails, an order, a circle and a repeated fact, beside noise."""
    rng, truth = np.random.default_rng(0), np.repeat(range(4), [600, 400, 300, 200])
    count, plans = len(truth), np.array(["free", "basic", "pro", "enterprise"])
    columns = {
        "spend": rng.lognormal(np.array([3, 4.5, 6, 7.5])[truth], 0.5),
        "orders": 1 + rng.poisson(np.array([1, 12, 3, 40])[truth] * rng.lognormal(0, 0.3, count)),
        "plan": plans[rng.normal(truth, 0.5).round().clip(0, 3).astype(int)],
        "hour": rng.normal(np.array([0, 12, 19, 9])[truth], 2).round() % 24,
        "age": rng.normal(40, 12, count).round(),
        "region": rng.choice(["coast", "hills", "city"], count),
    }
    is_offline = rng.random(count) < 0.3
    for extra in ("alerts", "backup", "support", "wallet"):
        columns[extra] = np.where(is_offline, "no app", rng.choice(["yes", "no"], count))
    return pd.DataFrame(columns), truth
