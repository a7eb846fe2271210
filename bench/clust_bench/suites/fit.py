"""Fits the network behind `tree` and `structure`, and again for each fold and kind of measure.

It writes weights.npz and folds.npz, which take the places of the packages' own.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean

import numpy as np

from clust.threads import serial_blas
from clust_bench.fitting.examples import Example, examples_of
from clust_bench.fitting.folds import FOLDS, N_FOLDS, sources_in
from clust_bench.fitting.sources import derived_problems, real_problems
from clust_bench.fitting.training import Merges, fitted_cut_weights
from clust_bench.measure import Measurement, Settings
from clust_plugins.standard.grouping.merge_measures import KINDS
from clust_plugins.standard.grouping.network import WEIGHTS, Layers, chances

#: The fits that only compare measures are shorter.
_BRIEF_STEPS = 1200


def run(settings: Settings) -> Iterator[Measurement]:
    if settings.quick or not settings.data:
        yield Measurement("fit", "clust", missing="needs --data, and no --quick")
        return
    wholes = real_problems(settings.data)
    examples = [
        example
        for at, problem in enumerate(chain(wholes, derived_problems(wholes)))
        for example in examples_of(problem, np.random.default_rng(at))
    ]
    merges, folds = Merges(examples), list(map(sources_in, range(N_FOLDS)))

    def arrays(unseen: set[int]) -> list[np.ndarray]:
        return [*merges.fitted(unseen), fitted_cut_weights(examples, unseen)]

    with serial_blas:
        np.savez(settings.out / WEIGHTS.name, *arrays(set()))
        of_folds = zip(*map(arrays, folds), strict=True)
        np.savez(settings.out / FOLDS.name, *map(np.stack, of_folds))
        for kind in ("", *KINDS):
            networks = [merges.fitted(unseen, kind, _BRIEF_STEPS) for unseen in folds]
            name = f"without {kind}" if kind else "all measures"
            yield Measurement("ARI of one tree", name, quality=_held_out(examples, networks))


def _held_out(examples: Sequence[Example], of_folds: Sequence[Layers]) -> dict[str, float]:
    by_family = defaultdict(list)
    for example in examples:
        if len(example.sources) == 1 and example.all_alike_pairs < 0.999:
            layers = of_folds[min(example.sources) % N_FOLDS]
            by_family[example.family].append(example.ari(chances(layers, example.measures)))
    return {family: fmean(scores) for family, scores in by_family.items()}
