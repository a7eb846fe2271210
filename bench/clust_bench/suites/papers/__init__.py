"""Our figures beside each paper's. Each module here is one paper, with a `run` of its own."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from clust_bench.measure import Measurement, Settings


def run(settings: Settings) -> Iterator[Measurement]:
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            yield from import_module(f"{__name__}.{module.name}").run(settings)
