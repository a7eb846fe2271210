"""Clusters from a few examples, beside those of a fit that no example describes."""

import numpy as np
from scipy import sparse

from clust.algorithms.graph import fuzzy_graph
from clust.algorithms.spreading import spread
from clust.linalg import spaced_rows
from clust.partitions import absorb, compact
from clust.vectors.space import Space

#: Past this, the other rows go with their nearest in a sample.
_MOST_ROWS = 20_000
#: A fitted cluster stays from this chance on that no group of examples means it.
_DOUBT = 0.05
#: One without an example stays anyway if less than this share of its edges leave it.
_SEPARATE = 0.05
#: Under this share of edges that leave, a cluster is distinct enough for a lone example.
_BLURRED = 0.2
#: The rows that hold a fitted cluster in place.
_ANCHORS = 8
#: The log odds for a row to keep to its fitted cluster, where all of those stay.
_LOYALTY = 12


def guided_labels(
    space: Space,
    taught: np.ndarray,
    fitted: np.ndarray,
    confidence: np.ndarray,
    bounds: tuple[int, int] | None,
    min_size: int,
    counts: np.ndarray,
) -> np.ndarray:
    """`taught` has each example's group, or -1. The examples keep together, whatever else holds.

    `bounds` and `min_size` decide only which of the `fitted` clusters stay. `counts` has the items
    that each row stands for.
    """
    taught = compact(np.r_[0, taught + 1])[1:] - 1
    if taught.min() >= 0:
        return taught
    n_groups = int(taught.max()) + 1
    graph = fuzzy_graph(space).tocoo()
    crossing = graph.data * (fitted[graph.row] != fitted[graph.col])
    leaks = np.bincount(fitted[graph.row], crossing) / np.bincount(
        fitted, graph.sum(axis=1) + 1e-12
    )
    chances = _chances_untaught(graph, leaks, taught, fitted, confidence)
    least, most = bounds or (min(2, len(chances)), len(taught))
    count = np.clip(np.sum(chances > _DOUBT), least - n_groups, most - n_groups)
    ranked = np.argsort(-chances, kind="stable")
    staying = ranked[np.isin(ranked, fitted[taught < 0])][:count]
    while True:
        anchors = taught.copy()
        for group, cluster in enumerate(staying.tolist(), n_groups):
            members = np.flatnonzero((fitted == cluster) & (taught < 0))
            surest = members[np.argsort(-confidence[members], kind="stable")]
            anchors[spaced_rows(surest[: -(-len(surest) // 2)], _ANCHORS)] = group
        labels = _followed(space, anchors, fitted, leaks, len(staying) / len(chances))
        if (is_large := np.bincount(labels, counts)[n_groups:] >= min_size).all():
            return labels
        staying = staying[is_large]


def _chances_untaught(
    graph: sparse.coo_array,
    leaks: np.ndarray,
    taught: np.ndarray,
    fitted: np.ndarray,
    confidence: np.ndarray,
) -> np.ndarray:
    """For each fitted cluster, the chance that it is none of the user's groups.

    An example speaks against that, unless it lies where the fit may have misplaced it. So does a
    small size, as examples miss a small part of a group by chance, the more so if few others lack
    them.
    """
    rows, sizes = np.flatnonzero(taught >= 0), np.bincount(fitted)
    clusters = fitted[rows]
    crossing = graph.data * (fitted[graph.row] != fitted[graph.col])
    degrees = graph.sum(axis=1) + 1e-12
    # A stray comes from its own group, so only its edges to that group's other clusters count.
    counts = np.zeros((taught.max() + 1, len(sizes)), int)
    np.add.at(counts, (taught[rows], clusters), 1)
    homeward = crossing * (counts[taught[graph.row], fitted[graph.col]] > 0)
    pull = np.bincount(graph.row, homeward, len(fitted))[rows] / degrees[rows]

    ranks = np.argsort(np.lexsort((confidence, fitted))) - (np.cumsum(sizes) - sizes)[fitted]
    # Misplaced rows gather among the least confident of their cluster.
    strays = _misplaced(leaks[clusters] + pull) * 4 * np.exp(-4 * ranks[rows] / sizes[clusters])
    strays = np.minimum(strays, 0.9)
    held = np.zeros(counts.shape)
    np.add.at(held, (taught[rows], clusters), 1 - strays / 2)
    found, homes = counts.sum(axis=0), np.unique(held.argmax(axis=1))
    expected = np.minimum(sizes * found[homes].sum() / sizes[homes].sum(), 4)
    missing = expected * (1 - _misplaced(2 * leaks))
    ratios = np.exp(np.bincount(clusters, np.log(strays), len(sizes)) + missing)
    ratios[held.argmax(axis=1)[2 * held.max(axis=1) > held.sum(axis=1)]] = 0
    # A group may have several looks, and two examples of one are no accident.
    ratios[((held > 1) & (3 * held > held.max(axis=1, keepdims=True))).any(axis=0)] = 0
    # Nor is a lone one, if half of the group's are alone, or it shows several looks by few each.
    is_varied = 2 * (counts == 1).sum(axis=1) >= counts.sum(axis=1)
    is_varied |= ((counts > 1).sum(axis=1) > 1) & (counts.max(axis=1) <= 3)
    ratios[counts[is_varied].any(axis=0) & (leaks < _BLURRED)] = 0
    prior = 0.5
    for _ in range(20):
        chances = prior * ratios / (prior * ratios + 1 - prior)
        prior = (chances.sum() + 0.6) / (len(sizes) + 2)
    return np.asarray(chances + ((found == 0) & (leaks < _SEPARATE)))


def _misplaced(leaks: np.ndarray) -> np.ndarray:
    """Of a group's examples, the share to expect in a foreign cluster that leaks so many edges."""
    return np.clip(3 * leaks**1.5, 1e-5, 0.9)


def _followed(
    space: Space, anchors: np.ndarray, fitted: np.ndarray, leaks: np.ndarray, staying: float
) -> np.ndarray:
    """`staying` is the share of the fitted clusters that stay."""
    is_known, n_groups = anchors >= 0, int(anchors.max()) + 1
    if n_groups == 1 or is_known.all():
        return np.maximum(anchors, 0)
    is_seen = np.zeros(len(anchors), bool)
    for rows in (np.arange(len(anchors)), np.flatnonzero(is_known)):
        is_seen[spaced_rows(rows, _MOST_ROWS)] = True
    is_seen[np.unique(anchors, return_index=True)[1]] = True
    odds, labels = np.zeros((fitted.max() + 1, n_groups), np.float32), anchors.copy()
    np.add.at(odds, (fitted[is_known], anchors[is_known]), 1)
    # A separate cluster whose examples agree has a shape that no linear guess should cut.
    is_agreed = (odds > 0).sum(axis=1) == 1
    loyalty = _LOYALTY * np.maximum(staying, is_agreed * (1 - leaks / _SEPARATE))
    odds = loyalty[:, None].astype(np.float32) * np.sqrt(
        odds / np.maximum(odds.max(axis=1, keepdims=True), 1)
    )
    seen = space if is_seen.all() else space.part(np.flatnonzero(is_seen))
    labels[is_seen] = spread(seen, anchors[is_seen], odds[fitted[is_seen]])
    return absorb(labels, is_seen | is_known, space.vectors)
