"""Trees of labelled problems, with what the judge should say of each merge and branch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clust import Branches, Context, Features
from clust.algorithms.leaves import leaf_count
from clust.algorithms.working_space import working_space
from clust.vectors.distinct import distinct_rows
from clust_bench.fitting.sources import Problem
from clust_plugins.standard.grouping.consensus import measures_of
from clust_plugins.standard.grouping.leaf_sums import LeafSums
from clust_plugins.standard.grouping.merge_measures import MergeMeasures

_TREES, _TREES_OF_WHOLE = 3, 8


@dataclass(frozen=True, eq=False)
class Example:
    sources: frozenset[int]
    weight: float
    tree: Branches
    sizes: np.ndarray
    measures: np.ndarray
    #: The kind of evidence that each measure is.
    kinds: np.ndarray
    #: As shares of all pairs of rows: those that each merge joins, and those of them in one class.
    pairs: np.ndarray
    alike_pairs: np.ndarray
    all_alike_pairs: float
    #: For each branch: its rows' mean F score with their classes, less chance; and what it weighs.
    matches: np.ndarray
    importance: np.ndarray


def examples_of(problem: Problem, rng: np.random.Generator) -> Iterator[Example]:
    """Trees under random options, mostly after `gat`."""
    rows = distinct_rows(problem.data.x).first
    features, y = Features(problem.data.x[rows]), problem.data.y[rows]
    reference, context = working_space(features.space), Context(reference_space=features.space)
    vectors = reference.vectors
    if problem.weight > 4 or rng.random() < 0.75:
        vectors = context.build("refiner", "gat").fit_transform(features, context)
    leaves = LeafSums(vectors, reference, leaf_count(len(rows)))
    classes = np.unique(y[y >= 0], return_inverse=True)[1]
    of_leaves = np.zeros((len(leaves.sizes), classes.max() + 1))
    np.add.at(of_leaves, (leaves.of_row[y >= 0], classes), 1 / len(classes))
    count = _TREES_OF_WHOLE if problem.weight > 4 else _TREES
    for _ in range(count):
        graph_weight = rng.choice([0, 1, rng.random(), rng.random() ** 2])
        spanning = rng.choice([0, 0, rng.random(), 1 - 0.3 * rng.random() ** 2])
        tree = Branches(leaves.grow(graph_weight, rng.uniform(0.4, 1.3), spanning))
        evidence, shares = MergeMeasures(leaves, tree), tree.sums(of_leaves).clip(0)
        total, (first, second) = shares[-1], tree.merges.T
        own = shares.sum(axis=1, keepdims=True) + 1e-12
        scores = (shares - own * total) / ((own + total) / 2 - own * total + 1e-12)
        matches = (shares * (scores if len(total) > 1 else own)).sum(axis=1) / own[:, 0]
        # The ARI counts pairs, so a row of a large class matters more. People count classes too.
        class_share = shares @ total / own[:, 0] / (total @ total)
        widths = [len(measures) for measures in evidence.by_kind()]
        yield Example(
            problem.sources,
            problem.weight * _TREES / count,
            tree,
            evidence.sizes,
            measures_of(evidence),
            np.repeat(MergeMeasures.KINDS, widths),
            2 * (own[first] * own[second])[:, 0],
            2 * (shares[first] * shares[second]).sum(axis=1),
            float(total @ total),
            matches.clip(0, 1),
            own[:, 0] * np.sqrt(class_share) + 0.2 * (shares / total).mean(axis=1),
        )
