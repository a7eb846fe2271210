"""From files to vectors: `clust embed` beside other runtimes, each timed as a whole process."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from clust import Context, InputError
from clust_bench.measure import Measurement, Quality, Settings, isolated, missing_modules, require
from clust_bench.photos import Photos, folder_labels
from clust_bench.processes import measure_process

MIN_COSINE = 0.99
_FEW = 20
_EXPORT_NEEDS = ("transformers", "onnx", "onnxruntime")


@dataclass(frozen=True)
class _Model:
    label: str
    encoder: str
    size: str | None = None

    @property
    def options(self) -> dict[str, str]:
        return {"size": self.size} if self.size else {}


_SMALL, _BASE, _LARGE = (_Model(size, "dinov2", size) for size in ("small", "base", "large"))
_RESNET = _Model("resnet50", "resnet50")


def run(settings: Settings) -> Iterator[Measurement]:
    with TemporaryDirectory() as temporary:
        photos = Photos(settings, Path(temporary))
        race = partial(_race, settings, Path(temporary))
        few = [*race(_SMALL, photos.copies(_FEW), "photos")]
        yield from few
        if settings.quick:
            return
        many = [*race(_SMALL, photos.copies(200), "photos", every_mode=True)]
        yield from many
        yield from _without_start_up(few, many, min(len(photos), 200) - _FEW)
        yield from race(_SMALL, photos.tiny(60), "32-pixel images")
        yield from race(_SMALL, photos.camera_sized(12), "12-megapixel JPEGs")
        yield from race(_BASE, photos.copies(_FEW), "photos")
        yield from race(_LARGE, photos.copies(8), "photos")
        yield from race(_RESNET, photos.copies(60), "photos")


def _race(
    settings: Settings,
    scratch: Path,
    model: _Model,
    folder: Path,
    what: str,
    every_mode: bool = False,
) -> Iterator[Measurement]:
    truth = folder_labels(folder)
    case = f"{model.label}, {len(truth)} {what}"
    encoder = Context().build("encoder", model.encoder, **model.options)
    try:
        encoder.check(Context())
    except InputError as error:
        yield Measurement(case, "clust", missing=str(error))
        return
    out, exported, threads = scratch / "vectors.npy", scratch / model.label, settings.threads
    check = _Check(out, truth)

    def peer(name: str, library: str, path: object, *needs: str) -> Measurement:
        arguments = ["-m", "clust_bench.peers.encoders", library, path, folder, threads, out]
        return measure_process(case, name, arguments, check, peer=True, needs=[library, *needs])

    def ours(name: str, *extra: str) -> Measurement:
        arguments = ["-m", "clust", "embed", folder, "--out", out, "--overwrite", *extra]
        arguments += ["--encoder", model.encoder, "--device", "cpu", "--threads", threads]
        arguments += [
            f"--set={model.encoder}.{key}={value}" for key, value in model.options.items()
        ]
        variables = {"CLUST_CACHE_DIR": str(scratch / f"cache {case}")}
        return measure_process(case, name, arguments, check, variables=variables)

    # The first result is the reference, so the float32 contenders come first.
    yield peer("transformers", "transformers", encoder.repository)
    if every_mode or check.reference is None:
        yield ours("clust, float32", f"--set={model.encoder}.precision=float32")
    has_int8 = model.encoder == "dinov2"
    if not exported.exists() and not missing_modules(_EXPORT_NEEDS):
        isolated(_export, encoder.repository, exported, threads, has_int8)
    yield peer("ONNX Runtime", "onnxruntime", exported / "float32.onnx", *_EXPORT_NEEDS[:2])
    if has_int8:
        yield peer("ONNX Runtime, int8", "onnxruntime", exported / "int8.onnx", *_EXPORT_NEEDS[:2])
    yield peer("OpenVINO", "openvino", exported / "float32.onnx", *_EXPORT_NEEDS)
    yield ours("clust")
    if every_mode:
        yield ours("clust, second run")


def _export(repository: str, folder: Path, threads: int, int8: bool) -> None:
    from clust_bench.peers.encoders import export

    export(repository, folder, threads, int8)


class _Check:
    """Holds each contender's vectors against those of the first."""

    def __init__(self, path: Path, truth: np.ndarray) -> None:
        self._path, self._truth = path, truth
        self.reference: np.ndarray | None = None

    def __call__(self, _printed: str) -> Quality:
        vectors = np.load(self._path)
        self._path.unlink()
        require(len(vectors) == len(self._truth), f"{len(vectors)} vectors")
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        if self.reference is None:
            self.reference = vectors
        cosine = float((vectors * self.reference).sum(axis=1).mean())
        require(cosine >= MIN_COSINE, f"its mean cosine, {cosine:.4f}, is under {MIN_COSINE}")
        is_scored = len(vectors) > _FEW and self._truth.max() > 0
        return {"cosine": cosine, "ARI": self._mean_ari(vectors) if is_scored else float("nan")}

    def _mean_ari(self, vectors: np.ndarray) -> float:
        from sklearn.cluster import KMeans
        from sklearn.metrics import adjusted_rand_score

        # A random start picks the same rows for every contender, which halves the noise.
        count = self._truth.max() + 1
        models = (KMeans(count, init="random", n_init=1, random_state=n) for n in range(300))
        return float(
            np.mean([adjusted_rand_score(self._truth, m.fit_predict(vectors)) for m in models])
        )


def _without_start_up(
    few: list[Measurement], many: list[Measurement], more: int
) -> Iterator[Measurement]:
    """The time for one more photo, from the difference between the two folders."""
    start_up = {one.name: one.seconds for one in few}
    for one in many:
        if more >= _FEW and one.seconds and (before := start_up.get(one.name)):
            seconds = (one.seconds - before) / more
            yield Measurement(
                "small, each further photo",
                one.name,
                seconds,
                one.peer,
                quality={"a second": 1 / seconds},
            )
