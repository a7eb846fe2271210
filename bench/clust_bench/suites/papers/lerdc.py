"""LERDC and its comparison methods beside the paper's table, and beside scikit-learn's speed."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from clust_bench.measure import Measurement, Settings
from clust_bench.suites.papers import _spectral_speed
from clust_bench.suites.papers._figures import absent, fitted, load, published

#: The file, and the paper's mean ACC and NMI for LERDC and for k-means.
_SETS = {
    "COIL-20": ("coil20", (0.854, 0.953), (0.620, 0.768)),
    "ORL, cropped": ("orl", (0.827, 0.935), (0.671, 0.845)),
    "Yale, cropped": ("yale", (0.672, 0.715), (0.564, 0.652)),
    "ORL, whole frames": ("orl_frames", (0.827, 0.935), (0.671, 0.845)),
    "Yale, whole frames": ("yale_frames", (0.672, 0.715), (0.564, 0.652)),
}
_ORIGINALS = {
    "orl_frames": ("orl_faces/s*/*.pgm", (23, 28)),
    "yale_frames": ("yalefaces/subject??.*", (32, 32)),
}
_PAPERS_NMI = {"nmi": {"average": "geometric"}}


def run(settings: Settings) -> Iterator[Measurement]:
    digits = load_digits(return_X_y=True)
    yield fitted("LERDC on Digits", "lerdc", *digits, preset="lerdc", n_clusters=10)
    for name, (stem, lerdc, kmeans) in _SETS.items():
        case, file = f"LERDC on {name}", f"images/{stem}.npz"
        yield published(case, tuned=True, ACC=lerdc[0], NMI=lerdc[1])
        yield published(case, "paper, k-means", tuned=False, ACC=kmeans[0], NMI=kmeans[1])
        if not (data := load(settings, file) or _whole_frames(settings, stem)):
            yield absent(case, f"images/{_ORIGINALS[stem][0]}" if stem in _ORIGINALS else file)
            continue
        common = {"encoder": "pixels", "n_clusters": len(set(data[1])), "options": _PAPERS_NMI}
        common |= {"assigner": "rotation", "optimizer": "none"}
        for label, arguments in list(_recipes().items())[: 1 if settings.quick else None]:
            yield fitted(case, label, *data, **common | arguments)
    yield from _spectral_speed.run(settings)


def _whole_frames(settings: Settings, stem: str) -> tuple[np.ndarray, np.ndarray] | None:
    """A set of faces from the folder in which it is distributed, shrunk to the paper's size."""
    if settings.data is None or stem not in _ORIGINALS:
        return None
    pattern, size = _ORIGINALS[stem]
    if not (files := sorted((settings.data / "images").glob(pattern))):
        return None
    frames = [
        Image.open(file).convert("L").resize(size, Image.Resampling.BILINEAR) for file in files
    ]
    people = [file.parent.name if stem == "orl_frames" else file.name[:9] for file in files]
    return np.array(frames), np.unique(people, return_inverse=True)[1]


def _recipes() -> dict[str, dict[str, object]]:
    def lerdc_with(**options: dict[str, object]) -> dict[str, object]:
        return {"refiner": "lerdc", "options": _PAPERS_NMI | options}

    return {
        **{name: {"refiner": name} for name in ("lerdc", "ldmgi", "ncut", "sec")},
        "lerdc, equal weights": lerdc_with(lerdc={"regularization": 1e12}),
        "lerdc, local lighting": lerdc_with(pixels={"lighting": "local"}),
        "lerdc, grid": {"refiner": "lerdc", "optimizer": "grid", "fitness": "acc"},
        "k-means": {"refiner": [], "assigner": "kmeans"},
    }
