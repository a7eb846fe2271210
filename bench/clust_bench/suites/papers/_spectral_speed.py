"""The preset lerdc beside scikit-learn's SpectralClustering, as whole processes and as calls."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import normalized_mutual_info_score

from clust import Pipeline
from clust.linalg import unit_rows
from clust_bench.measure import Measurement, Quality, Settings, measure
from clust_bench.processes import measure_process
from clust_bench.suites.papers._figures import load

#: Its third solver, arpack, factors the graph and is the slowest.
_SOLVERS = {"lobpcg": [], "amg": ["pyamg"]}
_PEER = {"n_clusters": 10, "affinity": "nearest_neighbors", "assign_labels": "cluster_qr"}
_PEER_SCRIPT = f"""
import sys, numpy, sklearn.cluster
model = sklearn.cluster.SpectralClustering(**{_PEER}, eigen_solver=sys.argv[2], random_state=0)
print(*model.fit_predict(numpy.load(sys.argv[1])))
"""


def run(settings: Settings) -> Iterator[Measurement]:
    for name, rows, truth in _inputs(settings):
        case = f"LERDC speed, {name}"
        if len(rows) <= 10_000:
            yield from _calls(f"{case}, one call", rows, truth)
        if not settings.quick:
            yield from _processes(f"{case}, whole process", rows, truth, settings)


def _inputs(settings: Settings) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if mnist := load(settings, "images/mnist_test.npz"):
        yield "MNIST-test", mnist[0].reshape(len(mnist[0]), -1).astype(np.float32), mnist[1]
    else:
        yield "10,000 x 64 blobs", *_blobs(10_000)
    if not settings.quick:
        if cifar := load(settings, "embeddings/cifar10_small.npz"):
            yield "CIFAR-10 embeddings", unit_rows(cifar[0].astype(np.float32)), cifar[1]
        yield "100,000 x 64 blobs", *_blobs(100_000)


def _blobs(count: int) -> tuple[np.ndarray, np.ndarray]:
    rows, truth = make_blobs(count, 64, centers=10, cluster_std=8, random_state=0)
    return rows.astype(np.float32), truth


def _scored(truth: np.ndarray, labels: np.ndarray) -> Quality:
    return {"NMI": normalized_mutual_info_score(truth, labels)}


def _calls(case: str, rows: np.ndarray, truth: np.ndarray) -> Iterator[Measurement]:
    def peer(solver: str) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            return (
                SpectralClustering(**_PEER, eigen_solver=solver, random_state=0).fit(rows).labels_
            )

    check, ours = partial(_scored, truth), Pipeline(preset="lerdc", n_clusters=10)
    yield measure(case, "lerdc", partial(ours.fit_predict, rows), check)
    for solver, needs in _SOLVERS.items():
        work = partial(peer, solver)
        yield measure(case, f"scikit-learn {solver}", work, check, peer=True, needs=needs)


def _processes(
    case: str, rows: np.ndarray, truth: np.ndarray, settings: Settings
) -> Iterator[Measurement]:
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "rows.npy"), Path(folder, "run")
        np.save(file, rows)
        options = ["--preset", "lerdc", "-k", 10, "--threads", settings.threads, "--out", out]
        yield measure_process(
            case,
            "lerdc",
            ["-m", "clust", "pipeline", file, *options],
            lambda _: _scored(truth, pd.read_csv(out / "labels.csv")["cluster"].to_numpy()),
        )
        for solver, needs in _SOLVERS.items() if len(rows) <= 10_000 else ():
            yield measure_process(
                case,
                f"scikit-learn {solver}",
                ["-c", _PEER_SCRIPT, file, solver],
                lambda printed: _scored(truth, np.array(printed.split())),
                peer=True,
                needs=needs,
            )
