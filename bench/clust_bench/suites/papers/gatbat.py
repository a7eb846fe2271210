"""The GAT-BAT paper's tables, rerun its way, against the labels, and without them."""

from collections.abc import Iterator
from typing import Any

from sklearn.datasets import load_digits, load_iris, load_wine

from clust_bench.measure import Measurement, Settings
from clust_bench.suites.papers import _optimizers
from clust_bench.suites.papers._figures import absent, fitted, load, published

_TABLE = {"encoder": "table", "refiner": ["transformer", "gat"], "optimizer": "bat+de"}
#: 24 trainings, where the preset allows 248 or more.
_SHORT = {"bat": {"generations": 2}, "bat+de": {"generations": 1, "de_generations": 1}}
_CIFAR_ROWS = 2000

#: The paper's K, NMI and ARI, and how we run it.
_SETS: dict[str, tuple[tuple[int, float, float], dict[str, Any]]] = {
    "Iris": ((2, 0.7337, 0.5681), _TABLE),
    "Wine": ((4, 0.9471, 0.9651), _TABLE),
    "Digits": ((12, 0.8479, 0.7996), _TABLE),
    "CIFAR-10": ((11, 0.9122, 0.8648), {"options": _SHORT}),
    # The preset stops at the root of the item count, 19, which is too few for this sample.
    "Pets": ((35, 0.9234, 0.8016), {"n_clusters": (2, 50)}),
}
_BUILT_IN = {"Iris": load_iris, "Wine": load_wine, "Digits": load_digits}
_FILES = {"CIFAR-10": "embeddings/cifar10_large.npz", "Pets": "embeddings/pets37_small.npz"}


def run(settings: Settings) -> Iterator[Measurement]:
    for name in ["Iris"] if settings.quick else _SETS:
        case, ((k, nmi, ari), recipe) = f"GAT-BAT on {name}", _SETS[name]
        yield published(case, tuned=True, K=k, NMI=nmi, ARI=ari)
        if name in _BUILT_IN:
            x, y = _BUILT_IN[name](return_X_y=True)
        elif data := load(settings, _FILES[name]):
            x, y = (part[:_CIFAR_ROWS] for part in data)
        else:
            yield absent(case, _FILES[name])
            continue
        if settings.quick:
            recipe = recipe | {"options": _SHORT}
        yield fitted(
            case, "gatbat, composite", x, y, preset="gatbat", fitness="composite", **recipe
        )
        yield fitted(case, "gatbat", x, y, preset="gatbat", **recipe)
        yield fitted(case, "clust's defaults", x, y, encoder=recipe.get("encoder"))
    yield from _optimizers.run(settings)
