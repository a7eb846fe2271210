"""The `counts` encoder."""

import numpy as np

from clust import Context, Encoder, Vectors
from clust.algorithms.counts import log_shares, usual_total
from clust.linalg import map_rows


class Counts(Encoder):
    """Scales each row of an array of counts to the median total, and takes log(1 + x)."""

    accepts = ("vectors",)

    def fit_transform(self, items: Vectors, context: Context) -> np.ndarray:
        self.total_ = usual_total(items.values)
        context.note(
            "The array holds counts, which are taken by their row's total and on a log scale. "
            "To take them as they are, use --encoder none."
        )
        return self.transform(items, context)

    def transform(self, items: Vectors, context: Context) -> np.ndarray:
        def encode(block: np.ndarray) -> np.ndarray:
            return np.nan_to_num(log_shares(block, self.total_).astype(np.float32))

        return map_rows(encode, items.values)

    def output_width(self, items: Vectors) -> int:
        return items.values.shape[1]
