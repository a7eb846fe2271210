import numpy as np

from clust import Assigner, Assignment, Context, Features, Int, option
from clust.partitions import nearest_row


class Example(Assigner):
    """Spreads K centres far apart, and moves each to the median of its items."""

    steps: int = option(3, "How often the centres move", low=0, search=Int(0, 8))

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        rows = features.values.astype(np.float32)
        chosen, gaps = [context.rng().integers(len(rows))], np.full(len(rows), np.inf)
        while len(chosen) < context.n_clusters:
            gaps = np.minimum(gaps, np.square(rows - rows[chosen[-1]]).sum(axis=1))
            chosen.append(gaps.argmax())
        # Attributes that end in an underscore are saved with the run.
        self.centers_ = rows[chosen]
        for _ in range(self.steps):
            labels = self.predict(features, context).labels
            for label in np.unique(labels):
                self.centers_[label] = np.median(rows[labels == label], axis=0)
        return self.predict(features, context)

    def predict(self, features: Features, context: Context) -> Assignment:
        # Optional: without it, a new item gets the label of its nearest fitted ones.
        return Assignment(nearest_row(self.centers_, features.values.astype(np.float32)))
