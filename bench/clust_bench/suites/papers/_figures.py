"""The rows of a paper's table: what it published, and what a pipeline gives here."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clust import ClustNote, ClustWarning, Pipeline
from clust_bench.measure import Measurement, Quality, Settings, measure


def load(settings: Settings, file: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The items and classes of an .npz in the data folder, if it is there."""
    if settings.data is None or not (settings.data / file).is_file():
        return None
    with np.load(settings.data / file) as stored:
        return stored["x"], stored["y"]


def absent(case: str, file: str) -> Measurement:
    return Measurement(case, "clust", missing=f"needs {file} in the folder given with --data")


def published(case: str, name: str = "paper", /, *, tuned: bool, **figures: float) -> Measurement:
    """Figures from a paper. `tuned` says whether true labels chose its settings."""
    return Measurement(case, name, peer=True, quality=_marked(figures, tuned))


def fit(x: Any, y: np.ndarray, /, **arguments: Any) -> Pipeline:
    with warnings.catch_warnings(action="ignore", category=ClustWarning):
        warnings.simplefilter("ignore", ClustNote)
        return Pipeline(**arguments).fit(x, y)


def fitted(case: str, name: str, x: Any, y: np.ndarray, /, **arguments: Any) -> Measurement:
    """One timed run of ``Pipeline(**arguments)``, scored against `y`."""
    return scored(case, name, lambda: fit(x, y, **arguments), arguments.get("metric", ()))


def scored(
    case: str, name: str, work: Callable[[], Pipeline], metrics: Sequence[str] = ()
) -> Measurement:
    def check(model: Pipeline) -> Quality:
        shown = ("acc", "nmi", "ari", *metrics)
        figures = {"K": model.n_clusters_} | {key.upper(): model.scores_[key] for key in shown}
        return _marked(figures, model.run_.record()["label_tuned"])

    return measure(case, name, work, check, budget=0)


def _marked(figures: Quality, tuned: bool) -> Quality:
    return {"tuned on labels": "yes" if tuned else "no", **figures}
