"""The ARI on the other items, given three random examples of every class, or of half of them."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.semi_supervised import LabelSpreading

from clust.corrections.clusters import Guided
from clust.io.run import Run
from clust.jobs.guiding import guided
from clust.jobs.job import Job
from clust.partitions import cluster_means
from clust_bench.labelled_sets import LabelledSet
from clust_bench.measure import Measurement, Settings
from clust_bench.suites.corrections._scoring import averaged, fitted

_EACH = 3


def run(settings: Settings) -> Iterator[Measurement]:
    return averaged("examples", _trial, 5, settings)


def _trial(
    data: LabelledSet, rngs: list[np.random.Generator]
) -> Iterator[tuple[str, dict[str, float]]]:
    plain = fitted(data)
    vectors = plain.model.reference.vectors[plain.model.rows.of_item]
    for rng in rngs:
        classes = rng.permutation(np.unique(data.y[data.y >= 0]))
        examples = [rng.permutation(np.flatnonzero(data.y == own))[:_EACH] for own in classes]
        found = {
            "clust, no examples": plain.clusters.of_item,
            "clust, half of the classes": _guided(plain, examples[: -(-len(examples) // 2)]),
            "clust, every class": _guided(plain, examples),
            **_baselines(vectors, examples),
        }
        others = np.setdiff1d(np.flatnonzero(data.y >= 0), np.concatenate(examples))
        for name, labels in found.items():
            yield name, {"ARI": adjusted_rand_score(data.y[others], labels[others])}


def _guided(plain: Run, examples: list[np.ndarray]) -> np.ndarray:
    """The step that follows the fit, which is the same whatever the examples."""
    wanted = [Guided(str(at), -1, own, own) for at, own in enumerate(examples)]
    context = Job().context(plain.model.plan.config, None, None)
    return guided(plain.model, wanted, context, None)[0].labelling().cluster


def _baselines(vectors: np.ndarray, examples: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Each is told that there are no other classes."""
    rows, known = np.concatenate(examples), np.full(len(vectors), -1)
    known[rows] = np.repeat(np.arange(len(examples)), list(map(len, examples)))
    regression = LogisticRegression(C=10).fit(vectors[rows], known[rows])
    spreading = LabelSpreading("knn", n_neighbors=10, alpha=0.9).fit(vectors, known)
    kmeans = KMeans(len(examples), init=cluster_means(vectors[rows], known[rows]))
    return {
        "logistic regression": regression.predict(vectors),
        "LabelSpreading": spreading.transduction_,
        "k-means from the examples": kmeans.fit_predict(vectors),
    }
