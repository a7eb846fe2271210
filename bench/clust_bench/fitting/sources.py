"""The real sets that the network is fitted on, and the problems made of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from clust import InputError
from clust_bench.fitting.generated import FAMILIES, between, with_bursts, with_rare_groups
from clust_bench.labelled_sets import LabelledSet, labelled_sets
from clust_bench.measure import Settings

#: By family, the sets. Those joined by + share a source, and so a fold.
SOURCES = {
    "embeddings": "cifar10_small+cifar10_large cifar100_small flowers_small imagewoof_small "
    "pets37_small+pets37_large",
    "images": "caltech101 clothing eurosat fruits hands mri sketches textures",
    "text": "agnews banking biomedical googlenews newsgroups",
    "tables": "activity breast_tissue dermatology dry_bean heart optdigits+digits pistachio "
    "raisin red_giants rice_seed yale_faces+yale zoo iris wine breast_cancer penguins wheat-seeds",
    "pixels": "coil20 mnist_test orl usps",
    "points": "cells_zeisel fcps_atom fcps_chainlink fcps_engytime fcps_hepta fcps_lsun "
    "fcps_target fcps_tetra fcps_twodiamonds fcps_wingnut other_chameleon_t4_8k+"
    "other_chameleon_t5_8k+other_chameleon_t7_10k+other_chameleon_t8_8k other_hdbscan other_square "
    "sipu_a1+sipu_a2+sipu_a3 sipu_aggregation sipu_compound sipu_d31 sipu_flame sipu_jain "
    "sipu_pathbased sipu_r15 sipu_s1+sipu_s2+sipu_s3+sipu_s4 sipu_spiral sipu_unbalance",
}
SOURCE_OF = {
    name: number
    for number, source in enumerate(" ".join(SOURCES.values()).split())
    for name in source.split("+")
}
#: How many parts of each set there are, and what each weighs beside a generated problem.
_PARTS = {"embeddings": 12, "images": 14, "text": 20, "pixels": 5, "points": 0}
_WEIGHTS = {"embeddings": 2.5, "images": 3, "text": 3, "pixels": 0.7, "points": 0.7}
#: A whole set weighs this many of its parts.
_WHOLE = 8
_MIXTURES, _GENERATED = 60, 900


@dataclass(frozen=True, eq=False)
class Problem:
    data: LabelledSet
    sources: frozenset[int] = frozenset()
    weight: float = 1.0


def real_problems(folder: Path) -> list[Problem]:
    found = {data.name: data for data in labelled_sets(Settings(data=folder))}
    if missing := sorted(SOURCE_OF.keys() - found.keys()):
        raise InputError(f"{folder} lacks the sets {', '.join(missing)}.")
    return [
        Problem(found[name], frozenset([source]), _WHOLE * _WEIGHTS.get(found[name].group, 2))
        for name, source in SOURCE_OF.items()
    ]


def derived_problems(wholes: list[Problem]) -> Iterator[Problem]:
    """Parts and mixtures of the real sets, then generated problems."""
    for at, whole in enumerate(wholes):
        for draw in range(_PARTS.get(whole.data.group, 8)):
            yield _part(whole, np.random.default_rng([at, draw]))
    for draw in range(_MIXTURES):
        rng = np.random.default_rng([len(wholes), draw])
        groups = ("images", "embeddings") if draw % 4 else ("text",)
        alike = [p for p in wholes if p.data.group in groups and p.data.x.shape[1] == 384]
        parts = [_part(alike[at], rng) for at in rng.permutation(len(alike))[: rng.integers(2, 4)]]
        y = np.concatenate([part.data.y + 1000 * at for at, part in enumerate(parts)])
        data = LabelledSet("mixture", groups[0], np.vstack([part.data.x for part in parts]), y)
        yield Problem(data, frozenset().union(*(part.sources for part in parts)), 1.5)
    for draw in range(_GENERATED):
        rng = np.random.default_rng(draw)
        family = list(FAMILIES)[rng.choice(len(FAMILIES), p=list(FAMILIES.values()))]
        x, y = family(rng)
        if draw % 8 == 0:
            x, y = with_rare_groups(rng, x, y)
        elif draw % 2 and x.shape[1] >= 16:
            x, y = with_bursts(rng, x, y)
        if x.shape[1] >= 64 and rng.random() < 0.5:
            x /= np.linalg.norm(x, axis=1, keepdims=True)
        yield Problem(LabelledSet(family.__name__, "generated", x, y))


def _part(whole: Problem, rng: np.random.Generator) -> Problem:
    """Fewer rows, and at times fewer classes, alike or at random, or a long tail of sizes."""
    x, y = whole.data.x, whole.data.y
    classes, chances = np.unique(y), np.ones(len(y))
    if len(classes) > 3 and rng.random() < 0.55:
        means = np.array([x[y == label][:50].mean(axis=0) for label in classes])
        gaps = np.square(means - rng.choice(means)).sum(axis=1)
        order = np.argsort(gaps if rng.random() < 0.5 else rng.random(len(classes)))
        count = round(between(rng, max(3, len(classes) / 8), len(classes)))
        chances *= np.isin(y, classes[order[:count]])
    if rng.random() < 0.3:
        chances *= (rng.uniform(0.1, 0.5) ** rng.random(y.max() + 1))[y]
    rows = rng.permutation(np.flatnonzero(rng.random(len(y)) < chances))
    least = min(max(120, 6 * len(np.unique(y[rows]))), len(rows))
    most = 2 * least if rng.random() < 0.15 else min(5000, 1.5 * len(rows))
    rows = rows[: round(between(rng, least, most))]
    return replace(whole, data=whole.data.part("part", rows), weight=whole.weight / _WHOLE)
