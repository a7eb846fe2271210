"""The default search on folders of pictures, by each encoder alone and by both."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from clust import ClustNote, Pipeline
from clust_bench.measure import Measurement, Settings

_ENCODERS = (["dinov2"], ["siglip"], ["dinov2", "siglip"])


def run(settings: Settings) -> Iterator[Measurement]:
    """The sets are ``DATA/photos/SET/CLASS/FILE``. The cache keeps their vectors."""
    sets = sorted(settings.data.glob("photos/*/")) if settings.data else []
    if not sets:
        yield Measurement("pictures", "clust", missing="needs --data with photos/SET/CLASS")
    for folder in sets[:1] if settings.quick else sets:
        for encoders in _ENCODERS:
            with warnings.catch_warnings(action="ignore", category=ClustNote):
                scores = _scores(folder, encoders)
            yield Measurement(folder.name, " + ".join(encoders), quality=scores)


def _scores(folder: Path, encoders: list[str]) -> dict[str, float]:
    model = Pipeline(encoder=encoders).fit(folder)
    truth = [Path(item).parts[0] for item in model.items_]
    told = Pipeline(encoder=encoders, n_clusters=len(np.unique(truth))).fit_predict(folder)
    return {
        "K": model.n_clusters_,
        "ARI": adjusted_rand_score(truth, model.labels_),
        "told K": adjusted_rand_score(truth, told),
    }
