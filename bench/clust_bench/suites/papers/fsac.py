"""FSAC beside the paper's figures, and always beside k-means under the same scaling."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from clust_bench.measure import Measurement, Settings
from clust_bench.suites.papers._figures import absent, fitted, published

_HEART = "tables/heart_cleveland.data"
#: NMI, and the column that the paper calls SSE but that looks like the summed distance.
_PUBLISHED = {"Iris": (0.853, 95.436), "breast cancer": (0.593, 147_900), "heart": (0.185, 212_830)}
_ABLATIONS = ("no_scheduling", "no_aggregation", "no_mean_branch", "cnn_only")


def run(settings: Settings) -> Iterator[Measurement]:
    sets = {"Iris": load_iris(return_X_y=True)}
    if not settings.quick:
        sets["breast cancer"] = load_breast_cancer(return_X_y=True)
        sets |= {"heart": _heart(settings), "Wine": load_wine(return_X_y=True)}
    for name, data in sets.items():
        case = f"FSAC on {name}"
        if name in _PUBLISHED:
            nmi, distance = _PUBLISHED[name]
            yield published(case, tuned=False, **{"NMI": nmi, "SUM-DIST": distance})
        if data is None:
            yield absent(case, _HEART)
            continue
        yield _row(case, "fsac", data, "fsac")
        yield _row(case, "k-means, minmax", data, "fsac-baseline")
        yield _row(case, "fsac+", data, "fsac+")
        yield _row(case, "k-means, within", data, "fsac+baseline")
        for ablation in _ABLATIONS if name == "Iris" and not settings.quick else ():
            yield _row(case, f"fsac+, {ablation}", data, "fsac+", fsac={"ablation": ablation})


def _row(case: str, name: str, data: Any, preset: str, **options: Any) -> Measurement:
    arguments = {"n_clusters": len(set(data[1])), "metric": ["sum-dist"], "options": options}
    return fitted(case, name, *data, preset=preset, **arguments)


def _heart(settings: Settings) -> tuple[pd.DataFrame, np.ndarray] | None:
    if settings.data is None or not (settings.data / _HEART).is_file():
        return None
    frame = pd.read_csv(settings.data / _HEART, na_values="?")
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy() > 0
