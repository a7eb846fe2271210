"""For each real set, a network that was fitted without its source."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from clust_bench.fitting.sources import SOURCE_OF
from clust_plugins.standard.grouping import network

#: Each array of the folds' weights, stacked.
FOLDS = Path(__file__).with_name("folds.npz")
N_FOLDS = 5


def sources_in(fold: int) -> set[int]:
    """Sources are listed by family, so each family spreads over the folds."""
    return {source for source in SOURCE_OF.values() if source % N_FOLDS == fold}


@contextmanager
def held_out(name: str) -> Iterator[None]:
    """Within it, `clust` has never seen the source of the set of this name."""
    weights = network.shipped()
    if name in SOURCE_OF:
        with np.load(FOLDS) as file:
            arrays = [stack[SOURCE_OF[name] % N_FOLDS] for stack in file.values()]
        weights = network.Weights.of(arrays)
    with patch.object(network, "shipped", lambda: weights):
        yield
