"""Whether a run's verdict and stability hold: against samples, k-means and sets without groups."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from clust import Pipeline
from clust_bench.fitting.folds import held_out
from clust_bench.labelled_sets import LabelledSet, labelled_sets
from clust_bench.measure import Measurement, Settings, timed

_MOST_ROWS, _SAMPLES = 3000, 2


def run(settings: Settings) -> Iterator[Measurement]:
    rng, by_group = np.random.default_rng(0), defaultdict(list)
    nulls = list(_clouds(rng, settings.quick))
    with warnings.catch_warnings(action="ignore"):
        for data in labelled_sets(settings):
            x = data.x[rng.permutation(len(data.x))[:_MOST_ROWS]]
            with held_out(data.name):
                found = _agreements(data, x, rng)
            yield Measurement(data.name, "clust", quality=found)
            by_group[data.group].append(found)
            if data.is_table:
                nulls.append(rng.permuted(x, axis=0))
        verdicts, seconds = timed(lambda: [Pipeline().fit(x).verdict_ for x in nulls])
    for group, rows in by_group.items():
        means = {key: fmean(row[key] for row in rows) for key in rows[0]}
        yield Measurement(f"mean of {len(rows)} {group}", "clust", quality=means)
    counts = {verdict: verdicts.count(verdict) for verdict in ("none", "weak", "clear")}
    yield Measurement(f"{len(nulls)} sets without groups", "clust", seconds, quality=counts)


def _agreements(data: LabelledSet, x: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    """The mean ARI between the result on `x` and those on 90% of it, under other seeds."""
    distance = "euclidean" if data.is_table else None
    model = Pipeline(distance=distance).fit(x)
    by_kmeans, ours, theirs = KMeans(model.n_clusters_, random_state=0).fit_predict(x), [], []
    for seed in range(1, _SAMPLES + 1):
        rows = rng.random(len(x)) < 0.9
        again = Pipeline(distance=distance, random_state=seed).fit_predict(x[rows])
        ours.append(adjusted_rand_score(model.labels_[rows], again))
        again = KMeans(model.n_clusters_, random_state=seed).fit_predict(x[rows])
        theirs.append(adjusted_rand_score(by_kmeans[rows], again))
    return {
        "stability": model.stability_,
        "agreement": fmean(ours),
        "error": abs(model.stability_ - fmean(ours)),
        "k-means' agreement": fmean(theirs),
        "called none": model.verdict_ == "none",
    }


def _clouds(rng: np.random.Generator, quick: bool) -> Iterator[np.ndarray]:
    for shape in [(300, 2)] if quick else [(200, 3), (1000, 1), (2000, 2), (500, 8), (1500, 40)]:
        yield rng.random(shape)
        yield rng.lognormal(size=shape)
        yield rng.standard_t(3, shape)
        yield rng.random(shape) @ rng.normal(size=(shape[1], shape[1]))
        yield np.exp(0.5 * (rng.normal(size=shape) + rng.normal(size=(shape[0], 1))))
        yield rng.normal(size=shape) / np.sqrt(rng.chisquare(3, (shape[0], 1)))
