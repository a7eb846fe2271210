"""For embeddings, weighs the rated clusters against cuts across whole trees.

The network has seen few sources of embeddings, and leans to the sizes of their classes. A cut's
four measures know no sizes, and carry over better to a new source. They cannot follow a long tail.
"""

from collections.abc import Sequence

import numpy as np

from clust import Branches, Space
from clust.kernels import silhouette_samples
from clust.linalg import spaced_rows
from clust_plugins.standard.grouping import network
from clust_plugins.standard.grouping.leaf_sums import LeafSums

_LEVELS, _MOST_ROWS = 20, 3000
#: The logarithm of how many cuts the rated clusters count for.
_FAVOUR = 2.0
#: Past this unevenness, the rated clusters stand.
LONG_TAIL = 0.3
#: So do they with a cluster under this share of the median one, that keeps its edges.
_RARE, _RARE_LEAK = 0.15, 0.02


def cuts_of(tree: Branches, most: int) -> list[np.ndarray]:
    """The leaves' labels at levels of 2 to `most` clusters."""
    counts = np.unique(np.geomspace(2, min(most, tree.n_leaves), _LEVELS).round().astype(int))
    return [tree.labels(tree.standing(tree.n_leaves - count)) for count in counts]


def cut_measures(cuts: Sequence[np.ndarray], leaves: LeafSums, space: Space) -> np.ndarray:
    """(C, 4): logarithms of cohesion and entropy, then unevenness and modularity."""
    population = np.array(cuts)[:, spaced_rows(leaves.of_row, _MOST_ROWS)]
    silhouettes = silhouette_samples(spaced_rows(space.vectors, _MOST_ROWS), population)[0]
    # The root keeps a few tight rows from deciding.
    cohesion = np.copysign(np.sqrt(np.abs(silhouettes)), silhouettes).mean(axis=1)
    entropy, unevenness = np.transpose([_spread(labels, leaves) for labels in cuts])
    modularity = [leaves.modularity(labels)[0] for labels in cuts]
    return np.c_[np.log(np.fmax(cohesion, 0.01)), np.log(0.3 + entropy), unevenness, modularity]


def best_cut(
    rated: np.ndarray, trees: Sequence[Branches], most: int, leaves: LeafSums, space: Space
) -> tuple[Branches, int] | None:
    """The tree and count that agree most with the likely cuts, unless the `rated` labels do."""
    if _spread(rated, leaves)[1] > LONG_TAIL or _has_rare_group(rated, leaves):
        return None
    found = [(tree, labels) for tree in trees for labels in cuts_of(tree, most)]
    cuts = [rated, *(labels for _, labels in found)]
    merits = np.einsum("ij,j->i", cut_measures(cuts, leaves, space), network.shipped().of_cuts)
    merits[0] += _FAVOUR
    odds, shares = np.exp(merits - merits.max()), leaves.sizes / leaves.sizes.sum()
    likely = np.flatnonzero(odds > 0.02).tolist()
    best = max(likely, key=lambda a: sum(odds[b] * _ari(cuts[a], cuts[b], shares) for b in likely))
    return (found[best - 1][0], int(cuts[best].max()) + 1) if best else None


def _has_rare_group(labels: np.ndarray, leaves: LeafSums) -> bool:
    """Whether a cluster is far smaller than most, and hardly an edge leaves it."""
    sizes, leaving = np.bincount(labels, leaves.sizes), labels[:, None] != labels
    leaks = np.bincount(labels, leaves.links.sum(axis=1, where=leaving))
    is_rare = sizes < _RARE * np.median(sizes)
    return bool(np.any(is_rare & (leaks < _RARE_LEAK * np.bincount(labels, leaves.totals[:, 1]))))


def _spread(labels: np.ndarray, leaves: LeafSums) -> tuple[float, float]:
    """The entropy of the clusters' sizes, and how far it falls short of equal ones'."""
    shares = np.bincount(labels, leaves.sizes) / leaves.sizes.sum()
    entropy = -float(np.sum(shares * np.log(shares)))
    return entropy, np.log(len(shares)) - entropy


def _ari(first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> float:
    cells = first * (second.max() + 1) + second
    both, ours, theirs = (np.square(np.bincount(v, shares)).sum() for v in (cells, first, second))
    return float((both - ours * theirs) / ((ours + theirs) / 2 - ours * theirs))
