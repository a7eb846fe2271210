"""From files to vectors: `clust embed` beside other runtimes, each timed as a whole process."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from clust import Context, InputError
from clust.kernels import integer_level
from clust.kernels.device import resolve_device
from clust_bench.measure import Measurement, Settings, isolated, missing_modules
from clust_bench.photos import Photos, folder_labels
from clust_bench.processes import measure_process
from clust_bench.suites import _encoder_gpu
from clust_bench.vector_check import VectorCheck

_FEW = 20
_EXPORT_NEEDS = ("transformers", "onnx", "onnxruntime")
#: Each library's own setting. ONNX Runtime has none, and so stays out of that case.
_ONLY_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
_CLUST_AT_AVX2 = (
    "import runpy; from clust.kernels import _cpu; "
    "_cpu.set_level('avx2'); runpy.run_module('clust', run_name='__main__')"
)


@dataclass(frozen=True)
class _Model:
    label: str
    encoder: str
    size: str | None = None

    @property
    def options(self) -> dict[str, str]:
        return {"size": self.size} if self.size else {}


_SMALL, _BASE, _LARGE = (_Model(size, "dinov2", size) for size in ("small", "base", "large"))
_SIGLIP, _RESNET = (_Model(name, name) for name in ("siglip", "resnet50"))


def run(settings: Settings) -> Iterator[Measurement]:
    with TemporaryDirectory() as temporary:
        photos = Photos(settings, Path(temporary))
        race = partial(_race, settings, Path(temporary))
        if resolve_device("auto") == "cuda":
            yield from _encoder_gpu.races(settings, photos, Path(temporary))
        for model, count in ((_SMALL, 100), (_SIGLIP, 60)):
            yield from (few := [*race(model, photos.copies(_FEW), "photos")])
            if settings.quick:
                return
            yield from (many := [*race(model, photos.copies(count), "photos", every_mode=True)])
            yield from _without_start_up(model, few, many, min(len(photos), count) - _FEW)
            if integer_level() == "avx512":
                yield from race(model, photos.copies(count // 2), "photos, held to AVX2", avx2=True)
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
    avx2: bool = False,
) -> Iterator[Measurement]:
    truth = folder_labels(folder)
    case = f"{model.label}, {len(truth)} {what}"
    encoder = Context().build("encoder", model.encoder, **model.options)
    try:
        weights = str(encoder.find_weights(Context()).folder)
    except InputError as error:
        yield Measurement(case, "clust", missing=str(error))
        return
    out, exported, threads = scratch / "vectors.npy", scratch / model.label, settings.threads
    check = VectorCheck(out, truth)
    limits, program = (_ONLY_AVX2, ["-c", _CLUST_AT_AVX2]) if avx2 else ({}, ["-m", "clust"])

    def peer(name: str, library: str, path: object, needs: tuple[str, ...] = ()) -> Measurement:
        arguments = ["-m", "clust_bench.peers.encoders", library, path, folder, threads, out]
        return measure_process(
            case, name, arguments, check, peer=True, needs=[library, *needs], variables=limits
        )

    def ours(name: str, *extra: str) -> Measurement:
        arguments = [*program, "embed", folder, "--out", out, "--overwrite", *extra]
        arguments += ["--encoder", model.encoder, "--device", "cpu", "--threads", threads]
        arguments += [
            f"--set={model.encoder}.{key}={value}" for key, value in model.options.items()
        ]
        variables = limits | {"CLUST_CACHE_DIR": str(scratch / f"cache {case}")}
        return measure_process(case, name, arguments, check, variables=variables)

    # The first result is the reference, so the float32 contenders come first.
    yield peer("transformers", "transformers", weights)
    if every_mode or check.reference is None:
        yield ours("clust, float32", f"--set={model.encoder}.precision=float32")
    has_int8 = model.encoder != "resnet50"
    if not exported.exists() and not missing_modules(_EXPORT_NEEDS):
        calibration = sorted(folder.glob("*/*")) if has_int8 else []
        isolated(_export, weights, exported, threads, calibration)
    onnx = partial(peer, library="onnxruntime", needs=_EXPORT_NEEDS[:2])
    if not avx2:
        yield onnx("ONNX Runtime", path=exported / "float32.onnx")
        if has_int8:
            yield onnx("ONNX Runtime, int8", path=exported / "int8.onnx")
    forms = [("OpenVINO", "float32.onnx", ()), ("OpenVINO, int8", "int8.xml", ("nncf",))]
    for name, file, needs in forms[: 1 + has_int8]:
        openvino = partial(peer, name, "openvino", exported / file, (*_EXPORT_NEEDS, *needs))
        if avx2:
            openvino()  # Compiles the model for this level.
        yield openvino()
    yield ours("clust")
    if every_mode:
        yield ours("clust, second run")


def _export(weights: str, folder: Path, threads: int, calibration: list[Path]) -> None:
    from clust_bench.peers.encoders import export

    export(weights, folder, threads, calibration)


def _without_start_up(
    model: _Model, few: list[Measurement], many: list[Measurement], more: int
) -> Iterator[Measurement]:
    """The time for one more photo, from the difference between the two folders."""
    start_up = {one.name: one.seconds for one in few}
    for one in many:
        if more >= _FEW and one.seconds and (before := start_up.get(one.name)):
            seconds = (one.seconds - before) / more
            yield Measurement(
                f"{model.label}, each further photo",
                one.name,
                seconds,
                one.peer,
                quality={"a second": 1 / seconds},
            )
