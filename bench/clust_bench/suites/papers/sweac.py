"""SwEAC's published figure, and its small preset against k-means."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from clust_bench.measure import Measurement, Settings
from clust_bench.suites.papers._figures import absent, fit, fitted, load, published, scored

_SETS = {
    "COIL-20": ("images/coil20.npz", 20),
    "USPS": ("images/usps.npz", 10),
    "MNIST-test": ("images/mnist_test.npz", 10),
}
_ROWS = 1440


def run(settings: Settings) -> Iterator[Measurement]:
    case, command = (
        "SwEAC on CIFAR-10",
        "clust pipeline CIFAR10 --preset sweac -k 10 --labels folders",
    )
    yield published(case, tuned=False, ACC=0.896, NMI=0.818, ARI=0.798)
    yield Measurement(case, "clust", missing=f"takes hours on a GPU: {command}")

    for name, (file, k) in _SETS.items():
        case = f"sweac-small on {name}"
        if data := load(settings, file):
            yield from _small(settings, case, data[0][:_ROWS], data[1][:_ROWS], k)
        else:
            yield absent(case, file)


def _small(
    settings: Settings, case: str, x: np.ndarray, y: np.ndarray, k: int
) -> Iterator[Measurement]:
    name, options = (
        ("clust, 2 epochs", {"sweac": {"epochs": 2}}) if settings.quick else ("clust", None)
    )
    trained = cache(lambda: fit(x, y, preset="sweac-small", n_clusters=k, options=options))
    yield scored(case, name, trained)
    plain = {"refiner": "none", "optimizer": "none", "n_clusters": k}
    model = trained().run_.model
    for source, rows, reading in (
        ("its vectors", model.encoded.values[model.rows.of_item], {"distance": "cosine"}),
        ("pixels", x, {"encoder": "pixels", "distance": "euclidean"}),
    ):
        for assigner in ("kmeans", "spectral"):
            yield fitted(
                case, f"{assigner} on {source}", rows, y, assigner=assigner, **plain, **reading
            )
