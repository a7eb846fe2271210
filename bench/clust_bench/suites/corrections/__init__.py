"""What follows the first answer: examples, teaching by moved items, and new kinds of item."""

from collections.abc import Iterator

from clust_bench.measure import Measurement, Settings
from clust_bench.suites.corrections import examples, novelty, teaching


def run(settings: Settings) -> Iterator[Measurement]:
    for part in (examples, teaching, novelty):
        yield from part.run(settings)
