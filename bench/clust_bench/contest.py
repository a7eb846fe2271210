"""Runs clusterers on labelled sets, and averages their scores in each family."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from clust import Context, Pipeline, Truth
from clust_bench.fitting.folds import held_out
from clust_bench.labelled_sets import LabelledSet, labelled_sets
from clust_bench.measure import Measurement, Settings, missing_modules, require, timed
from clust_bench.peers.clusterers import WithNoise, filled

#: The input, the true K for those that are told it, and a seed -> a label for every row.
Clusterer = Callable[[Any, int, int], np.ndarray | WithNoise]


@dataclass(frozen=True)
class Contender:
    name: str
    cluster: Clusterer
    peer: bool = False
    needs: Sequence[str] = ()
    #: The sets that it runs on.
    takes: Callable[[LabelledSet], bool] = bool


def pipeline(*, told: bool = False, **arguments: Any) -> Clusterer:
    return partial(_cluster, told, arguments)


def _cluster(told: bool, arguments: Any, x: Any, n_classes: int, seed: int) -> np.ndarray:
    model = Pipeline(n_clusters=n_classes if told else None, random_state=seed, **arguments)
    return model.fit_predict(x)


def contest(contenders: Sequence[Contender], settings: Settings) -> Iterator[Measurement]:
    """A row for each set and contender, then their means in each group of sets."""
    by_group: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    warmed: set[tuple[str, bool]] = set()
    for data in labelled_sets(settings):
        for contender in contenders:
            if not contender.takes(data):
                continue
            if absent := missing_modules(contender.needs):
                yield Measurement(data.name, contender.name, peer=contender.peer, missing=absent)
                continue
            # Libraries compile on first use, some of them again for large inputs.
            if (kind := (contender.name, len(data.y) > 4000)) not in warmed:
                warmed.add(kind)
                _run(contender, data)
            yield (row := _measure(contender, data))
            by_group[data.group, contender.name].append(row)
    for (group, name), rows in by_group.items():
        means = {
            key: fmean(float(row.quality[key]) for row in rows) for key in ("ARI", "NMI", "ACC")
        }
        seconds = fmean(row.seconds or 0 for row in rows)
        yield Measurement(
            f"mean of {len(rows)} {group}", name, seconds, rows[0].peer, quality=means
        )


def _run(contender: Contender, data: LabelledSet) -> tuple[np.ndarray, float]:
    x = data.for_peers() if contender.peer else data.x if data.frame is None else data.frame
    with warnings.catch_warnings(action="ignore"), held_out(data.name):
        found, seconds = timed(partial(contender.cluster, x, data.n_classes, 0))
    labels = filled(found)
    require(len(labels) == len(data.y) and labels.min() >= 0, f"{contender.name} left rows out")
    return labels, seconds


def _measure(contender: Contender, data: LabelledSet) -> Measurement:
    """Each score is the best over the set's valid labellings."""
    labels, seconds = _run(contender, data)
    quality: dict[str, float] = {"K": len(np.unique(labels))}
    for name in ("ari", "nmi", "acc"):
        metric = Context().build("metric", name)
        scores = (metric.score(labels, Context(), Truth(y)) for y in (data.y, *data.others))
        quality[name.upper()] = max(scores)
    return Measurement(data.name, contender.name, seconds, contender.peer, quality=quality)
