"""Describes each merge of a tree, from the sums of its leaves.

The small numbers added inside logarithms only set where a measure levels off.
"""

from functools import cached_property

import numpy as np
from numpy import arcsinh, log

from clust import Branches
from clust_plugins.standard.grouping.leaf_sums import NO_EDGE, LeafSums

#: Where the density is read, on the line from one mean to the other.
_STOPS = np.array([0, 0.25, 0.42, 0.58, 0.75, 1], np.float32)
_RUNGS = 12
#: Each kind of measure, and how many there are of it.
KINDS = {"size": 5, "flow": 13, "density": 12, "line": 8, "level": 14, "input": 8}
KIND_OF_MEASURE = np.repeat(list(KINDS), list(KINDS.values()))


class MergeMeasures:
    """Each kind is a list of measures (M - 1,), or (2, M - 1) with one for each side.

    The larger side comes first.
    """

    def __init__(self, leaves: LeafSums, tree: Branches) -> None:
        self.leaves, self.tree, self.sides = leaves, tree, tree.merges.T
        self.whole = np.arange(tree.n_leaves, 2 * tree.n_leaves - 1)
        sums = tree.sums(leaves.totals).T
        self.sizes, self.volumes, self.n_edges, leaving, self.densities, self.squares = sums
        self.meetings = tree.meetings()
        self.met_in = self.meetings[leaves.ends].astype(np.intp)
        self.crossing = [np.bincount(self.met_in, c, len(self.whole)) for c in leaves.crossing]
        self.leaving = np.maximum(leaving - 2 * tree.sums_within(self.crossing[0]), 0)
        # Every leaf of every merge, side after side.
        self.widths = (tree.stop - tree.start)[tree.merges.ravel()]
        self.firsts = self.widths.cumsum() - self.widths
        offsets = np.repeat(tree.start[tree.merges.ravel()] - self.firsts, self.widths)
        self.members = tree.order[np.arange(len(offsets)) + offsets]

    def table(self) -> np.ndarray:
        """A row for each merge."""
        measures = [each for kind in KINDS for each in getattr(self, kind)()]
        return np.ascontiguousarray(np.vstack(measures, dtype=np.float32).T.clip(-12, 12))

    def size(self) -> list[np.ndarray]:
        sizes, shares = self.sizes[self.sides], self.sizes / self.sizes[-1]
        return [
            log(sizes),
            shares[self.whole],
            shares[self.sides[1]] ** 0.5,
            log(self.widths[1::2]),
        ]

    def flow(self) -> list[np.ndarray]:
        """The edges between the two sides, against those within and those that lead elsewhere."""
        weight, number, mutual, near, _ = self.crossing
        leaks, smaller = log(self.leaving / self.volumes + 3e-3), self.sides[1]
        return [
            number > 0,
            log(weight + 0.1),
            log(weight / self.volumes[self.sides] + [[1e-4], [1e-3]]),
            log(number / self.n_edges[smaller] + 1e-3),
            log(near / self.sizes[smaller] + 0.01),
            (mutual + 0.1) / (number + 1),
            (weight + 0.01) / (number + 1),
            weight / (self.leaving[self.sides] + 0.1),
            leaks[self.sides],
            leaks[self.whole],
        ]

    def density(self) -> list[np.ndarray]:
        """How far the density drops from each side to the border between them."""
        leaves, number = self.leaves, self.crossing[1]
        means = (self.densities / self.sizes)[self.sides]
        deviations = np.maximum((self.squares / self.sizes)[self.sides] - means**2, 0) ** 0.5
        # A small leaf's density is noisy, and would often be the peak by chance.
        of_leaves = leaves.totals[:, 4] / leaves.sizes - 0.7 / np.sqrt(leaves.sizes)
        peaks = np.maximum.reduceat(of_leaves[self.members], self.firsts).reshape(-1, 2).T
        border = self.crossing[4] / np.maximum(number, 1)
        shortest = np.full(len(number), NO_EDGE, np.float32)
        np.minimum.at(shortest, self.met_in, leaves.shortest)
        drops = np.vstack([border - means, border - peaks, border - peaks.min(0), shortest + means])
        own = np.vstack([means, deviations, abs(means[0] - means[1])])
        return [arcsinh(drops) * (number > 0), arcsinh(own)]

    def line(self) -> list[np.ndarray]:
        """The two sides as seen along the line between their means: d' and the valley."""
        leaves, tree, sizes = self.leaves, self.tree, self.sizes[self.sides]
        side = np.arange(len(self.widths)).repeat(self.widths)
        merge, weights = side >> 1, leaves.sizes[self.members]

        def mean(of_members: np.ndarray) -> np.ndarray:
            return np.add.reduceat(weights * of_members, self.firsts).reshape(-1, 2).T / sizes

        at_start, at_seam, at_stop = (
            self._running_products[place[merge], self.members]
            for place in (tree.start[self.whole], tree.seam, tree.stop[self.whole])
        )
        with_first, with_second = (
            (at_seam - at_start) / sizes[0, merge],
            (at_stop - at_seam) / sizes[1, merge],
        )
        (first, mixed), second = mean(with_first), mean(with_second)[1]
        gap = np.maximum(first + second - 2 * mixed, 1e-12)
        scatter = (
            np.maximum(self._lengths[self.sides] - [first, second], 0) + leaves.row_spread / sizes
        )
        pooled = (scatter * sizes).sum(axis=0) / self.sizes[self.whole]

        place = (with_second - with_first - (mixed - first)[merge]) / gap[merge]
        centers = tree.sums(leaves.centers * leaves.sizes[:, None].astype("f4")) / self.sizes[
            :, None
        ].astype("f4")
        axes = np.square(centers[self.sides[0]] - centers[self.sides[1]]) + np.float32(1e-30)
        along = np.einsum("ij,j->i", axes, leaves.spread_by_axis) / axes.sum(axis=1) / gap
        blur = (leaves.spreads[self.members] + leaves.row_spread / weights) * along[merge] + 1e-5
        deviations = np.sqrt(mean((place - (side & 1)) ** 2 + blur))
        # Each leaf is a bell on the line.
        place, blur = place.astype(np.float32), (blur + 0.01).astype(np.float32)
        bells = np.exp(np.maximum(np.square(place - _STOPS[:, None]) / (-2 * blur), -30))
        bells *= (weights / np.sqrt(blur)).astype(np.float32)
        height = np.add.reduceat(bells, self.firsts[::2], axis=1) + 1e-9
        valley = height[1:-1].min(0) / np.minimum(height[:2].max(0), height[-2:].max(0))
        return [
            -log(deviations.sum(axis=0)),
            arcsinh(log(deviations[0] / deviations[1])),
            log(gap / scatter + 1e-3),
            log(gap + 1e-4),
            log(gap / (pooled * (1 / sizes).sum(axis=0)) + 0.1),
            log(valley + 0.03),
            log(height[2:4].sum(axis=0) / (height[0] + height[-1]) + 0.02),
        ]

    def level(self) -> list[np.ndarray]:
        """Where the merge lies among the levels, and where silhouette and modularity peak."""
        tree, n_rows = self.tree, self.sizes[-1]
        finest = max(2, min(tree.n_leaves, n_rows // 4))
        counts = np.unique(np.round(2 * (finest / 2) ** np.linspace(0, 1, _RUNGS)).astype(int))
        silhouettes, modularity = map(np.array, zip(*map(self._rung, counts), strict=True))
        local = (tree.sums(silhouettes.T * self.leaves.sizes[:, None]) / self.sizes[:, None])[
            self.whole
        ]
        best = max(local[-1].max(), 0.02)
        silhouette, rungs = local[-1] / best, log(counts)
        rank = np.arange(len(self.whole), 0, -1)
        own, is_finer = log(rank + 0.5), counts > rank[:, None]

        def peak(merit: np.ndarray) -> tuple[float, np.ndarray]:
            odds = np.exp(merit - merit.max())
            return float(np.sum(odds * rungs) / odds.sum()), (is_finer * odds).sum(1) / odds.sum()

        peaks = (
            peak(20 * silhouette),
            peak(100 * modularity),
            peak(20 * silhouette * modularity * rungs**0.5),
        )
        gain = np.where(is_finer, local, -0.1).max(1) - np.where(is_finer, -0.1, local).max(1)
        return [
            own,
            np.interp(own, rungs, silhouette),
            np.interp(own + 0.4, rungs, silhouette) - np.interp(own - 0.4, rungs, silhouette),
            np.interp(own, rungs, modularity) - modularity.max(),
            *(arcsinh(own - place) for place, _ in peaks),
            *(finer for _, finer in peaks),
            arcsinh(3 * gain / (best + 0.1)),
            arcsinh(log(self.sizes[self.whole] / n_rows) + peaks[2][0]),
            np.broadcast_to([[log(best)], [modularity.max()]], (2, len(own))),
        ]

    def input(self) -> list[np.ndarray]:
        return [np.repeat(np.array(self.leaves.traits, float)[:, None], len(self.whole), axis=1)]

    def _rung(self, n_clusters: int) -> tuple[np.ndarray, float]:
        """Each leaf's silhouette under squared distance, and the modularity."""
        tree, leaves = self.tree, np.arange(self.tree.n_leaves)
        branches = tree.standing(tree.n_leaves - n_clusters)
        labels, sizes = tree.labels(branches), self.sizes[branches]
        # But for each leaf's own length, its mean squared distance to each cluster's rows.
        distances = self._running_products[tree.start[branches]]
        distances -= self._running_products[tree.stop[branches]]
        distances *= 2 / sizes[:, None]
        distances += self._lengths[branches, None]
        others = sizes[labels] - 1
        own = (
            (distances[labels, leaves] + self._lengths[leaves])
            * (others + 1)
            / np.maximum(others, 1)
        )
        distances[labels, leaves] = np.inf
        rival = distances.min(axis=0) + self._lengths[leaves]
        silhouettes = (rival - own) / np.maximum(np.maximum(own, rival), 1e-12) * (others > 0)
        total = self.volumes[-1]
        kept = 1 - self.leaving[branches].sum() / total
        return silhouettes, kept - np.square(self.volumes[branches] / total).sum()

    @cached_property
    def _running_products(self) -> np.ndarray:
        return self.tree.running(self.leaves.products * self.leaves.sizes[:, None])

    @cached_property
    def _lengths(self) -> np.ndarray:
        """For each branch, its rows' mean squared length."""
        leaves = self.leaves
        return (
            self.tree.sums((leaves.products.diagonal() + leaves.spreads) * leaves.sizes)
            / self.sizes
        )
