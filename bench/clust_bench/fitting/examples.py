"""Trees of labelled problems, with what the network should say of each merge."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clust import Branches, Context, Features, Space
from clust.algorithms.leaves import leaf_count, usual_most
from clust.algorithms.working_space import working_space
from clust.partitions import membership
from clust.vectors.distinct import distinct_rows
from clust_bench.fitting.sources import Problem
from clust_plugins.standard.grouping.leaf_sums import LeafSums
from clust_plugins.standard.grouping.merge_measures import MergeMeasures
from clust_plugins.standard.grouping.rated_tree import togetherness
from clust_plugins.standard.grouping.whole_cuts import LONG_TAIL, cut_measures, cuts_of

_TREES, _TREES_OF_WHOLE = 2, 6


@dataclass(frozen=True, eq=False)
class Example:
    family: str
    sources: frozenset[int]
    weight: float
    tree: Branches
    measures: np.ndarray
    #: As shares of all rows, for each merge its branch.
    shares: np.ndarray
    #: As shares of all pairs of rows: those that each merge joins, and those of them in one class.
    pairs: np.ndarray
    alike_pairs: np.ndarray
    all_alike_pairs: float
    #: Once for each problem of embeddings: the measures of the default trees' cuts, and their ARIs.
    cuts: tuple[np.ndarray, np.ndarray] | None

    def ari(self, chances: np.ndarray) -> float:
        """Of the cut that these chances favour."""
        parted, alike = togetherness(self.tree, self.pairs, chances) <= 0.5, self.all_alike_pairs
        return _ari(alike - parted @ self.alike_pairs, alike, 1 - parted @ self.pairs)

    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each merge raises the ARI of the best cut, and about how much it matters."""
        alike, purity = self.all_alike_pairs, (self.alike_pairs / self.pairs).clip(0, 1)
        needed = alike + self.ari(purity + 0.1) * (0.5 - alike) if alike < 0.999 else 0.5
        weights = (self.pairs / (alike + self.shares / 2)) ** 0.9
        # A rare group matters more to people than to the ARI.
        weights = weights / weights.sum() ** 0.7 + 0.02 * self.shares * (self.pairs > 1e-9)
        return purity > needed, weights * abs(purity - needed) * self.weight


def examples_of(problem: Problem, rng: np.random.Generator) -> Iterator[Example]:
    """Trees under random options, mostly after `gat`."""
    data, is_whole = problem.data, problem.weight > 4
    rows = distinct_rows(data.x).first
    features, y = Features(data.x[rows], "euclidean" if data.is_table else None), data.y[rows]
    reference, context = working_space(features.space), Context(reference_space=features.space)
    vectors = reference.vectors
    if is_refined := is_whole or rng.random() < 0.75:
        vectors = context.build("refiner", "gat").fit_transform(features, context)
    leaves = LeafSums(vectors, reference, leaf_count(len(rows)))
    classes = np.unique(y[y >= 0], return_inverse=True)[1]
    of_leaves = np.zeros((len(leaves.sizes), classes.max() + 1))
    np.add.at(of_leaves, (leaves.of_row[y >= 0], classes), 1 / len(classes))
    count = _TREES_OF_WHOLE if is_whole else _TREES
    is_embedding = data.is_embedding and reference.distance == "cosine"
    cuts = _scored_cuts(leaves, reference, of_leaves) if is_embedding and is_refined else None
    for at in range(count):
        graph_weight = rng.choice([1, rng.random(), rng.random() ** 2])
        spanning = rng.choice([0, rng.random(), 1 - 0.3 * rng.random()]) * leaves.is_thin
        tree = leaves.grow(graph_weight, rng.uniform(0.7, 1.2), spanning)
        shares, (first, second) = tree.sums(of_leaves).clip(0), tree.merges.T
        own = shares.sum(axis=1) + 1e-12
        yield Example(
            data.group,
            problem.sources,
            problem.weight / count,
            tree,
            MergeMeasures(leaves, tree).table(),
            own[tree.n_leaves :],
            2 * own[first] * own[second],
            2 * (shares[first] * shares[second]).sum(axis=1),
            float(shares[-1] @ shares[-1]),
            None if at else cuts,
        )


def _scored_cuts(
    leaves: LeafSums, space: Space, of_leaves: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """None for a long tail of classes, as whole cuts are not asked about those."""
    classes = of_leaves.sum(axis=0)
    if np.log(len(classes)) + classes @ np.log(classes) > LONG_TAIL:
        return None
    trees = [leaves.grow(graph_weight, 0.9, 0) for graph_weight in (0.1, 0.4, 1)]
    cuts = [labels for tree in trees for labels in cuts_of(tree, usual_most(len(space)))]
    tables = [membership(labels).T @ of_leaves for labels in cuts]
    aris = [_ari(np.sum(t**2), classes @ classes, np.sum(t.sum(axis=1) ** 2)) for t in tables]
    return cut_measures(cuts, leaves, space), np.maximum(aris, 0.01)


def _ari(both: float, alike: float, joined: float) -> float:
    """From the shares of pairs that are in one class, in one cluster, and both."""
    return float((both - alike * joined) / ((alike + joined) / 2 - alike * joined + 1e-9))
