"""Two small networks that judge a tree. `clust bench fit` makes their weights.

The first tells, for each merge, how likely two rows from either side are to share a class. The
second tells how well each branch matches a class, from the merge that made it, the one that ends
it, and the first one's opinion of the merges around it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from clust import Branches
from clust.threads import serial_blas

WEIGHTS = Path(__file__).with_name("weights.npz")
#: Two ways to cut a branch whose matches differ by this much have odds of e to 1.
DOUBT = 0.05
_SUREST = 7

#: Each layer's weights, with its bias as the last row.
Layers = list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Networks:
    of_merges: Layers
    of_branches: Layers

    def save(self, path: Path) -> None:
        layers = [*self.of_merges, *self.of_branches]
        np.savez(path, *(layer.astype(np.float32) for layer in layers))

    @classmethod
    def load(cls, path: Path) -> Networks:
        with np.load(path) as file:
            layers = [file[name] for name in file.files]
        return cls(layers[: len(layers) // 2], layers[len(layers) // 2 :])

    def keeps(self, tree: Branches, sizes: np.ndarray, measures: np.ndarray) -> np.ndarray:
        """The module's `keeps`, given each branch's size and each merge's `measures` (M - 1, F)."""
        with serial_blas:
            alike = logits(self.of_merges, measures)
            matches = chance(logits(self.of_branches, branch_clues(tree, sizes, measures, alike)))
        return keeps(tree, sizes, matches, alike)


@cache
def shipped() -> Networks:
    return Networks.load(WEIGHTS)


def logits(layers: Layers, values: np.ndarray) -> np.ndarray:
    for layer in layers[:-1]:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    return np.clip(values @ layers[-1][:-1, 0] + layers[-1][-1, 0], -_SUREST, _SUREST)


def chance(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit))


def branch_clues(
    tree: Branches, sizes: np.ndarray, measures: np.ndarray, alike: np.ndarray
) -> np.ndarray:
    """What the second network reads, a row for each branch. `alike` is the first one's output."""
    count, width = tree.n_leaves, measures.shape[1]
    pairs = sizes[tree.merges].prod(axis=1)
    kept = (tree.sums_within(pairs * chance(alike)) + 1) / (tree.sums_within(pairs) + 1)
    own, at_seams = np.r_[np.full(count, 5), alike], np.full(count + 1, 5.0)
    at_seams[tree.seam] = alike
    inside = np.column_stack([tree.start + 1, tree.stop]).ravel()
    weakest = np.minimum.reduceat(at_seams, inside)[::2]
    weakest[:count] = 5
    of_branches = np.column_stack([own, weakest, kept])

    clues = np.zeros((len(sizes), 2 * width + 15), np.float32)
    clues[:-1, :width] = measures[tree.ended_by[:-1]]
    clues[count:, width : 2 * width] = measures
    rest = clues[:, 2 * width :]
    rest[:, 0], rest[:count, 1:7] = own, np.tile(of_branches[0], 2)
    rest[count:, 1:7] = of_branches[tree.merges].reshape(-1, 6)
    rest[:, 7], rest[:, 8] = alike[tree.ended_by], alike[tree.ended_by[count + tree.ended_by]]
    rest[-1, 7:9], rest[:, 9] = -_SUREST, np.log(kept[-1])
    rest[tree.merges[:, 1], 10], rest[count:, 11], rest[-1, 12] = 1, 1, 1
    rest[:, 13], rest[:, 14] = np.log(sizes), np.log(sizes / sizes[-1])
    return clues


def keeps(tree: Branches, sizes: np.ndarray, matches: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """For each merge, the chance that its branch is better whole than cut in the best way."""
    best = (sizes * matches).tolist()
    margins = []
    for branch, (first, second) in enumerate(tree.merges.tolist(), tree.n_leaves):
        margins.append(margin := best[branch] - best[first] - best[second])
        if margin < 0:
            best[branch] -= margin
    # A few rows hardly change a large branch's match, so there the merge's own odds decide.
    whole = sizes[tree.n_leaves :]
    lopsided = (1 - 2 * sizes[tree.merges[:, 1]] / whole) ** 8
    return chance(np.array(margins) / whole / DOUBT + lopsided * alike)


def togetherness(tree: Branches, kept: np.ndarray) -> np.ndarray:
    """For each merge, the chance that its branch or one above it is kept whole."""
    parted, above = (1 - kept).tolist(), tree.ended_by[tree.n_leaves :].tolist()
    for merge in range(len(parted) - 2, -1, -1):
        parted[merge] *= parted[above[merge]]
    return 1 - np.array(parted)
