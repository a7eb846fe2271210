"""What a run leaves behind: outlier scores, confidence, duplicates, and the report's cost."""

import dataclasses
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

from clust import Pipeline
from clust.linalg import unit_rows
from clust.report import build_report
from clust_bench.measure import Measurement, Settings, timed
from clust_bench.photos import Photos

_Labelled = dict[str, tuple[np.ndarray, np.ndarray]]
_ROWS = 2000
_SETS = (
    *(f"embeddings/{name}_small" for name in ("cifar10", "cifar100", "flowers", "imagewoof")),
    *(f"images/{name}" for name in ("mnist_test", "usps", "coil20")),
)
#: Name: the scale, the extension and the quality of the copy.
_COPIES = {
    "JPEG 75": (1, "jpg", 75),
    "JPEG 30": (1, "jpg", 30),
    "WebP, 80%": (0.8, "webp", 80),
    "half size": (0.5, "jpg", 85),
    "quarter size": (0.25, "jpg", 85),
}


def run(settings: Settings) -> Iterator[Measurement]:
    sets = _labelled_sets(settings)
    for case, usual, planted in _planted(sets):
        yield from _outliers(case, usual, planted)
    for name, (x, y) in sets.items():
        yield _confidence(name, x[:_ROWS], y[:_ROWS])
    with tempfile.TemporaryDirectory() as scratch:
        photos = Photos(settings, Path(scratch))
        yield from _duplicates(photos.copies(40 if settings.quick else 300), Path(scratch))
        if not settings.quick:
            yield _report("camera JPEGs", Pipeline(cache=False), photos.camera_sized(40))
    for count in (10_000,) if settings.quick else (10_000, 100_000):
        points = make_blobs(count, 64, centers=30, cluster_std=6, random_state=0)[0]
        yield _report("vectors", Pipeline(), points)


def _labelled_sets(settings: Settings) -> _Labelled:
    sets = {"digits": load_digits(return_X_y=True)}
    for name in () if settings.quick or not settings.data else _SETS:
        if settings.data and (path := settings.data / f"{name}.npz").exists():
            with np.load(path) as stored:
                order = np.random.default_rng(0).permutation(len(stored["y"]))
                rows = stored["x"].reshape(len(order), -1)[order].astype(np.float32)
                sets[path.stem.split("_")[0]] = rows, stored["y"][order].astype(int)
    return sets


def _planted(sets: _Labelled) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name, (x, y) in sets.items():
        is_usual = y <= np.median(y)
        yield f"{name}, unseen classes", x[is_usual], x[~is_usual]
    for name in ("flowers", "imagewoof"):
        if name in sets and "cifar100" in sets:
            yield f"{name}, other pictures", sets[name][0], sets["cifar100"][0]
    rng = np.random.default_rng(0)
    x, y = make_blobs(1500, 8, centers=3, cluster_std=[0.2, 0.6, 2], random_state=0)
    yield "uneven blobs, scattered", x, rng.uniform(x.min(axis=0), x.max(axis=0), (30, 8))
    shell = unit_rows(rng.normal(size=(30, 8))) * 1.4
    yield "uneven blobs, by the tightest", x, x[y == 0].mean(axis=0) + shell


def _outliers(case: str, usual: np.ndarray, planted: np.ndarray) -> Iterator[Measurement]:
    usual = usual[:_ROWS]
    x = np.vstack([usual, planted[: len(usual) // 50]])
    model = Pipeline().fit(x)
    metric = model.run_.model.encoded.distance
    peer = -LocalOutlierFactor(metric=metric).fit(x).negative_outlier_factor_
    for name, scores in (("clust", model.outlier_), ("LocalOutlierFactor", peer)):
        quality = {"AUC": roc_auc_score(np.arange(len(x)) >= len(usual), scores)}
        yield Measurement(f"outliers: {case}", name, peer=scores is peer, quality=quality)


def _confidence(name: str, x: np.ndarray, y: np.ndarray) -> Measurement:
    """How well it tells the items of their cluster's commonest class from the others."""
    model = Pipeline(n_clusters=len(np.unique(y))).fit(x)
    commonest = [np.bincount(y[model.labels_ == at]).argmax() for at in range(model.n_clusters_)]
    is_right = np.array(commonest)[model.labels_] == y
    quality = {"AUC": roc_auc_score(is_right, model.confidence_)}
    return Measurement(f"confidence: {name}", "clust", quality=quality)


def _duplicates(originals: Path, scratch: Path) -> Iterator[Measurement]:
    """Every other photo gets a copy, or a shifted crop like the next shot of a burst."""
    folder = Path(shutil.copytree(originals, scratch / "planted" / "a")).parent
    kinds, planted = [*_COPIES, "shifted 2%"], {}
    for number, path in enumerate(sorted(folder.glob("a/*/*"))[::2]):
        kind = kinds[number % len(kinds)]
        scale, extension, level = _COPIES.get(kind, (1, "jpg", 90))
        with Image.open(path) as stored:
            width, height = stored.size
            box = None if kind in _COPIES else (width * 0.02, 0, width, height * 0.98)
            size = round(width * scale), round(height * scale)
            copy = stored.convert("RGB").resize(size, Image.Resampling.LANCZOS, box)
        copy.save(folder / (name := f"b{number}.{extension}"), quality=level)
        planted[name] = kind, path.relative_to(folder).as_posix()
    model = Pipeline(cache=False)
    yield _report("photos", model, folder)
    names = model.items_
    found = {names[at]: names[first] for at, first in enumerate(model.duplicate_of_) if first >= 0}
    for kind in kinds:
        hits = [found.get(name) == source for name, (of, source) in planted.items() if of == kind]
        quality = {"planted": len(hits), "marked": sum(hits)}
        yield Measurement(f"duplicates: {kind}", "clust", quality=quality)
    others = sum(planted.get(name, ("", ""))[1] != first for name, first in found.items())
    yield Measurement("duplicates: any other pair", "clust", quality={"marked": others})


def _report(what: str, model: Pipeline, source: Path | np.ndarray) -> Measurement:
    fitted, fit_seconds = timed(lambda: model.fit(source).run_)
    page, seconds = timed(lambda: build_report(fitted))
    quality = {"share of the fit": seconds / fit_seconds, "MB": len(page.encode()) / 1e6}
    if isinstance(source, Path):
        # As after a run that found every vector in the cache, and so decoded nothing.
        again = dataclasses.replace(fitted, items=None)
        quality["s, decoding again"] = timed(lambda: build_report(again))[1]
    return Measurement(f"report: {len(fitted.names):,} {what}", "clust", seconds, quality=quality)
