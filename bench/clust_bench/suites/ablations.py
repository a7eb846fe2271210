"""The default pipeline with one part changed at a time, on the sets of the quality suite."""

from collections.abc import Iterator

from clust_bench.contest import Contender, contest, pipeline
from clust_bench.labelled_sets import LabelledSet
from clust_bench.measure import Measurement, Settings


def _is_small(data: LabelledSet) -> bool:
    """The paper's fitness compares all pairs, and its preset trains every candidate."""
    return len(data.y) <= 400


def run(settings: Settings) -> Iterator[Measurement]:
    # Without its early stop, bat proposes exactly as many candidates as random does.
    bat = {"bat": {"patience": 99}}
    contenders = [
        Contender("defaults", pipeline()),
        Contender("no gat", pipeline(refiner="none")),
        Contender("gat, attention untrained", pipeline(options={"gat": {"epochs": 0}})),
        Contender("gat, projection alone", pipeline(options={"gat": {"epochs": 0, "layers": 0}})),
        Contender("layout for gat", pipeline(refiner="layout")),
        Contender("bat, no early stop", pipeline(options=bat)),
        Contender("random for bat", pipeline(optimizer="random")),
        Contender("fitness silhouette", pipeline(fitness="silhouette")),
        Contender("fitness modularity", pipeline(fitness="modularity")),
        Contender("fitness sehi+uci", pipeline(fitness="sehi+uci"), takes=_is_small),
        Contender("preset gatbat", pipeline(preset="gatbat"), takes=_is_small, seeds=1),
    ]
    return contest(contenders[:2] if settings.quick else contenders, settings)
