"""How often a cluster of pictures is named after its class.

Each folder under ``--data``'s folder ``photos`` is a set, with a subfolder for each class.
"""

from collections.abc import Iterator

from clust import Pipeline
from clust_bench import name_check
from clust_bench.measure import Measurement, Settings, missing_modules, timed


def run(settings: Settings) -> Iterator[Measurement]:
    folders = sorted(settings.data.glob("photos/*/")) if settings.data else []
    absent = missing_modules(["sentence_transformers"])
    if absent or not folders:
        yield Measurement(
            "pictures", "clust", missing=absent or "needs --data with photos/SET/CLASS"
        )
        return
    every = []
    for folder in folders[: 1 if settings.quick else None]:
        fitted = Pipeline().fit(folder, "folders")
        seconds, run = timed(fitted.name)[1], fitted.run_
        assert run.truth is not None
        found = name_check.verdicts(run.clusters.of_item, fitted.names_, run.truth, run.class_names)
        every += found
        yield Measurement(folder.name, "clust", seconds, quality=name_check.columns(found))
    yield Measurement("all sets", "clust", quality=name_check.columns(every))
