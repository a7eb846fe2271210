"""Rows of counts, such as genes in cells or words in documents, whose totals say little."""

import numpy as np

_FEWEST_COUNTS = 20


def are_counts(values: np.ndarray) -> bool:
    """Whether these columns (N, d) of whole numbers from 0 share out totals that vary widely."""
    if values.shape[1] < _FEWEST_COUNTS:
        return False
    totals, highest = values.sum(axis=1), values.max(axis=0)
    # Pixels and ratings have one top value; a table of several units has a column that dominates.
    is_bounded = np.mean(highest >= 0.95 * highest.max()) > 0.25 or highest.max() < 3
    is_shared = values.sum(axis=0).max() < 0.3 * totals.sum()
    if is_bounded or not is_shared or (totals > 0).mean() < 0.9:
        return False
    return bool(np.log(totals[totals > 0]).std() > 0.25)


def usual_total(values: np.ndarray) -> float:
    totals = np.asarray(np.nansum(values, axis=1, dtype=np.float64))
    return float(np.median(totals[totals > 0])) if (totals > 0).any() else 1.0


def log_shares(values: np.ndarray, total: float) -> np.ndarray:
    """log(1 + x), once each row sums to `total`. NaN for a row that holds nothing."""
    counts = np.nan_to_num(values).clip(0)
    totals = counts.sum(axis=1, keepdims=True, dtype=np.float64)
    return np.log1p(counts * (total / np.where(totals > 0, totals, np.nan)))
