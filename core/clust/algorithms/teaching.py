"""Finds the items that are of a kind with a few that the user moved."""

import numpy as np

from clust.linalg import map_rows

_ROUNDS = 3


def followers(vectors: np.ndarray, moved: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """For each row of `cluster`, whether it lies nearer the `moved` rows than its own centre.

    It is k-means with two centres, one of which stays half tied to the moved rows. The mean of a
    few rows lies far from everything, so a stray draws hardly any others after it, whereas a group
    inside the cluster gathers round by round.
    """
    rows, taught = vectors[cluster], vectors[moved].mean(axis=0)
    total, follows = rows.sum(axis=0, dtype=np.float64), np.zeros(len(rows), bool)
    for _ in range(_ROUNDS):
        gathered, count = rows[follows].sum(axis=0, dtype=np.float64), int(follows.sum())
        theirs = (taught + (len(moved) * taught + gathered) / (len(moved) + count)) / 2
        own = (total - gathered) / (len(rows) - count)
        direction = (theirs - own).astype(np.float32)
        along = map_rows(direction.__rmatmul__, rows)
        # A whole cluster follows only by a merge.
        if (nearer := along > (theirs + own) / 2 @ direction).all():
            break
        follows = nearer
    return follows
