"""Moves three items of a class out of the cluster of another, and scores those that follow."""

from collections.abc import Iterator

import numpy as np

from clust.corrections.edits import Move
from clust.jobs.editing import Editor
from clust_bench.labelled_sets import LabelledSet
from clust_bench.measure import Measurement, Settings
from clust_bench.suites.corrections._scoring import averaged, fitted

_MOVED, _FEWEST = 3, 10


def run(settings: Settings) -> Iterator[Measurement]:
    return averaged("teaching", _trial, 3, settings)


def _trial(
    data: LabelledSet, rngs: list[np.random.Generator]
) -> Iterator[tuple[str, dict[str, float]]]:
    editor = Editor(None, fitted(data))
    clusters = editor.run.clusters
    for members in map(clusters.members, clusters.ids):
        classes, counts = np.unique(data.y[members], return_counts=True)
        if len(counts) < 2 or counts[second := np.argsort(counts)[-2]] < _FEWEST:
            continue
        for rng in rngs:
            moved, rest = np.split(
                rng.permutation(members[data.y[members] == classes[second]]), [_MOVED]
            )
            followers = editor.preview(Move(moved, None, teach=True)).followers
            right = np.isin(followers, rest)
            precision = right.mean() if len(right) else np.nan
            share = len(rest) / (len(members) - _MOVED)
            yield (
                "clust",
                {"share": share, "precision": precision, "recall": right.sum() / len(rest)},
            )
