"""Checks the rated number of clusters against the silhouette, for embeddings.

The network has seen few sources of them, and leans to the sizes of their classes. The silhouette
knows no sizes, so it errs elsewhere.
"""

import numpy as np

from clust import Hierarchy, Space
from clust.kernels import score_population
from clust.linalg import spaced_rows

#: A level's merit is its silhouette, times powers of its entropy and its nearness to the rated one.
_BY_ENTROPY, _BY_NEARNESS = 0.2, 0.3
_FACTORS = 1.2 ** np.arange(-8, 6)
_MOST_ROWS = 3000


def checked_count(hierarchy: Hierarchy, rated: int, space: Space, most: int, smallest: int) -> int:
    """Any other count is at most `most`, and has no cluster under `smallest` rows."""
    counts = np.unique(np.round(rated * _FACTORS).clip(2, min(most, hierarchy.finest)).astype(int))
    levels = {int(count): hierarchy.cut(count) for count in {*counts, rated}}
    sizes = {count: np.bincount(labels) for count, labels in levels.items()}
    fair = [count for count in sorted(levels) if count == rated or sizes[count].min() >= smallest]
    vectors = spaced_rows(space.vectors, _MOST_ROWS)
    population = np.array([spaced_rows(levels[count], _MOST_ROWS) for count in fair])
    silhouettes = score_population(vectors, np.empty((len(vectors), 0), np.int32), population)[0]

    def merit(at: int) -> tuple[float, float]:
        shares, away = sizes[fair[at]] / len(space), abs(np.log(fair[at] / rated))
        entropy, silhouette = -shares @ np.log(shares), np.fmax(silhouettes[at], 1e-3)
        return silhouette * entropy**_BY_ENTROPY * np.exp(-_BY_NEARNESS * away), -away

    return fair[max(range(len(fair)), key=merit)]
