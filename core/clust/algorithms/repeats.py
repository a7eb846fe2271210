"""Inputs that are mostly copies of a few rows."""

import numpy as np

from clust.api.context import Context


def repeated_rows(context: Context) -> np.ndarray:
    """Which rows occur five times or more, if a few such make up nine tenths of the input.

    More of them than there are dimensions are rather the steps of a scale, such as ages.
    """
    # Not `context.counts`, as a sampled row also stands for rows that differ from it.
    counts = context.rows.counts if context.rows else np.ones(len(context.reference))
    often, width = counts >= 5, context.reference.values.shape[1]
    is_few = 1 < often.sum() <= min(2 * np.sqrt(counts.sum()), max(width + 1, 5))
    return often & (is_few and counts[often].sum() >= 0.9 * counts.sum())
