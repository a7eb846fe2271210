"""The default pipeline with one part changed at a time, on the sets of the quality suite."""

from collections.abc import Iterator

from clust_bench.contest import Clusterer, Contender, contest, pipeline
from clust_bench.measure import Measurement, Settings


def _brief(optimizer: str, candidates: int) -> Clusterer:
    rounds = {"bat": 0, "random": 1}[optimizer]
    options = {optimizer: {"population": candidates, "generations": rounds}}
    return pipeline(optimizer=optimizer, options=options)


def run(settings: Settings) -> Iterator[Measurement]:
    contenders = [
        Contender("defaults", pipeline()),
        Contender("no gat", pipeline(refiner="none")),
        Contender("gat, attention untrained", pipeline(options={"gat": {"epochs": 0}})),
        Contender("no discriminant", pipeline(options={"tree": {"settle": 0}})),
        Contender("one tree", _brief("bat", 1)),
        Contender("bat, 3 candidates", _brief("bat", 3)),
        Contender("random, 6 candidates", _brief("random", 6)),
    ]
    return contest(contenders[:2] if settings.quick else contenders, settings)
