"""What a run leaves behind: outlier scores, confidence, duplicates, and the report's cost."""

import dataclasses
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps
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
_EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "shifted 2%": lambda photo: _part(photo, 0.02, 0, 1, 0.98),
    "cropped to 75%": lambda photo: _part(photo, 0.05, 0.15, 0.8, 0.9),
    "mirrored": ImageOps.mirror,
    "brightened 40%": lambda photo: ImageEnhance.Brightness(photo).enhance(1.4),
    "watermarked": lambda photo: _watermarked(photo),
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
            yield _report(
                "camera JPEGs", Pipeline(preset="quick", cache=False), photos.camera_sized(40)
            )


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
    """Every other photo gets a copy, saved anew or edited."""
    folder = Path(shutil.copytree(originals, scratch / "planted" / "a")).parent
    kinds, planted = [*_COPIES, *_EDITS], {}
    for number, path in enumerate(sorted(folder.glob("a/*/*"))[::2]):
        kind = kinds[number % len(kinds)]
        scale, extension, level = _COPIES.get(kind, (1, "jpg", 90))
        with Image.open(path) as stored:
            size = round(stored.width * scale), round(stored.height * scale)
            copy = stored.convert("RGB").resize(size, Image.Resampling.LANCZOS)
        copy = _EDITS[kind](copy) if kind in _EDITS else copy
        copy.save(folder / (name := f"b{number}.{extension}"), quality=level)
        planted[name] = kind, path.relative_to(folder).as_posix()
    model = Pipeline(encoder="dinov2", cache=False)
    yield _report("photos", model, folder)
    names = model.items_
    found = {
        column: {frozenset((names[at], names[to])) for at, to in enumerate(links) if to >= 0}
        for column, links in (("marked", model.duplicate_of_), ("near", model.near_copy_of_))
    }
    for kind in kinds:
        pairs = {frozenset((name, source)) for name, (of, source) in planted.items() if of == kind}
        quality = {column: len(pairs & links) for column, links in found.items()}
        yield Measurement(f"duplicates: {kind}", "clust", quality={"planted": len(pairs)} | quality)
        found = {column: links - pairs for column, links in found.items()}
    quality = {column: len(links) for column, links in found.items()}
    yield Measurement("duplicates: any other pair", "clust", quality=quality)


def _part(photo: Image.Image, *shares: float) -> Image.Image:
    left, top, right, bottom = np.multiply(shares, photo.size * 2).tolist()
    return photo.crop((left, top, right, bottom))


def _watermarked(photo: Image.Image) -> Image.Image:
    font, place = ImageFont.load_default(photo.width // 7), (photo.width // 10, photo.height // 2)
    ImageDraw.Draw(photo).text(place, "SAMPLE", "white", font)
    return photo


def _report(what: str, model: Pipeline, source: Path) -> Measurement:
    fitted, fit_seconds = timed(lambda: model.fit(source).run_)
    page, seconds = timed(lambda: build_report(fitted))
    quality = {"share of the fit": seconds / fit_seconds, "MB": len(page.encode()) / 1e6}
    # As for a saved run whose previews are in no cache.
    again = dataclasses.replace(fitted, items=None)
    quality["s, decoding again"] = timed(lambda: build_report(again))[1]
    return Measurement(f"report: {len(fitted.names):,} {what}", "clust", seconds, quality=quality)
