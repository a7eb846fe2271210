"""Plans an approximate search: k-means cells, and how many of them each row must look into.

That number is measured on a sample whose true neighbours are known, so the recall holds on any
data. Where it would take too many cells, the exact search is the quicker one.
"""

from collections.abc import Callable

import numpy as np

#: nearest(rows, queries, k) -> indices
Nearest = Callable[[np.ndarray, np.ndarray, int], np.ndarray]

# Aimed for on the sample. The margin over .95 is several times the sample's error.
_RECALL = 0.975
_SAMPLE = 512
_ROWS_PER_CELL = 256
_TRAINING_ROWS_PER_CELL = 32
_STEPS = 4
# The exact search visits half of all pairs, in a better order.
_MOST_CELLS = 1 / 5
# Up to this width the exact search prunes as well as cells do.
_NARROW = 16


def _centers(sample: np.ndarray, count: int, cosine: bool, nearest: Nearest) -> np.ndarray:
    centers = sample[:count].copy()
    rows = sample.astype(np.float64)
    if cosine:
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None].clip(1e-300)
    for _ in range(_STEPS):
        cells = nearest(centers, sample, 1).ravel()
        for cell, members in enumerate(
            np.split(np.argsort(cells, kind="stable"), np.bincount(cells).cumsum())
        ):
            if len(members):
                centers[cell] = rows[members].mean(axis=0)
    return centers


def choose_probes(x: np.ndarray, k: int, cosine: bool, nearest: Nearest) -> np.ndarray | None:
    """The cells to search for each row, its own first; None if the exact search is better."""
    n_cells = min(len(x) // _ROWS_PER_CELL, 4 * int(len(x) ** 0.5))
    most = int(n_cells * _MOST_CELLS)
    if most < 2 or x.shape[1] <= _NARROW or k >= len(x) * _MOST_CELLS:
        return None
    shuffled = np.random.default_rng(0).permutation(len(x))
    tested = x[shuffled[-_SAMPLE:]]
    truth = nearest(x, tested, k + 1)[:, 1:]
    centers = _centers(x[shuffled[: n_cells * _TRAINING_ROWS_PER_CELL]], n_cells, cosine, nearest)

    true_rows, positions = np.unique(truth, return_inverse=True)
    true_cells = nearest(centers, x[true_rows], 1).ravel()[positions]
    ranks = np.full((len(tested), n_cells), most)
    np.put_along_axis(ranks, nearest(centers, tested, most), np.arange(most), axis=1)
    needed = 1 + int(
        np.quantile(np.take_along_axis(ranks, true_cells, 1), _RECALL, method="higher")
    )
    if needed > most:
        return None
    probes = nearest(centers, x, needed)
    # Copies of one row share a cell however many they are, while the exact search skips them.
    share = np.bincount(probes[:, 0], minlength=n_cells)[probes].sum() / len(x) ** 2
    return (
        probes if share < max(_MOST_CELLS / 4, min(2 * needed / n_cells, 2 * _MOST_CELLS)) else None
    )
