"""SwEAC's published figure, and its small preset against k-means on the pixels."""

from collections.abc import Iterator

from clust_bench.measure import Measurement, Settings
from clust_bench.suites.papers._figures import absent, fitted, load, published

_COIL = "images/coil20.npz"


def run(settings: Settings) -> Iterator[Measurement]:
    case, command = (
        "SwEAC on CIFAR-10",
        "clust pipeline CIFAR10 --preset sweac -k 10 --labels folders",
    )
    yield published(case, tuned=False, ACC=0.896, NMI=0.818, ARI=0.798)
    yield Measurement(case, "clust", missing=f"takes hours on a GPU: {command}")

    case = "sweac-small on COIL-20"
    if not (data := load(settings, _COIL)):
        yield absent(case, _COIL)
        return
    name, options = (
        ("clust, 2 epochs", {"sweac": {"epochs": 2}}) if settings.quick else ("clust", None)
    )
    yield fitted(case, name, *data, preset="sweac-small", n_clusters=20, options=options)
    x, y = data
    plain = {"encoder": "pixels", "refiner": "none", "optimizer": "none", "distance": "euclidean"}
    for assigner in ("kmeans", "spectral"):
        yield fitted(case, f"{assigner} on pixels", x, y, n_clusters=20, assigner=assigner, **plain)
