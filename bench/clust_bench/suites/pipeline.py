"""The main job, from a folder of photos to labels, beside transformers + UMAP + HDBSCAN."""

import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from clust import Context
from clust.api.hooks import KINDS
from clust.api.registry import installed
from clust.errors import unknown_name
from clust_bench.measure import Measurement, Quality, Settings, require
from clust_bench.photos import Photos, folder_labels
from clust_bench.processes import measure_process

_PHOTOS, _QUICK_PHOTOS = 1000, 40
#: With the encoder that the peer has.
_QUICK = ("--preset", "quick")


def run(settings: Settings) -> Iterator[Measurement]:
    with TemporaryDirectory() as scratch:
        job = _Job(settings, Path(scratch))
        yield from job.with_clust("clust, quick", *_QUICK)
        if not settings.quick:
            Context().build("encoder", "siglip").check(Context())
            yield from job.with_clust("clust")
        yield from job.with_the_usual_recipe()


def component_suite(kind: str, name: str) -> Callable[[Settings], Iterator[Measurement]]:
    """The main job with one component swapped in, beside the preset ``quick``."""
    if kind not in KINDS:
        raise unknown_name("kind of component", kind, KINDS)
    installed().entry(kind, name)
    flag = "--fitness" if kind == "metric" else f"--{kind}"

    def suite(settings: Settings) -> Iterator[Measurement]:
        with TemporaryDirectory() as scratch:
            job = _Job(settings, Path(scratch))
            yield from job.with_clust(name, *_QUICK, flag, name)
            yield from job.with_clust("preset quick", *_QUICK, peer=True)

    return suite


class _Job:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._folder = Photos(settings, scratch).copies(
            _QUICK_PHOTOS if settings.quick else _PHOTOS
        )
        self._truth = folder_labels(self._folder)
        self._threads, self._out = settings.threads, scratch / "run"
        # No contender is timed while it downloads.
        Context().build("encoder", "dinov2").check(Context())

    def with_clust(self, name: str, *options: str, peer: bool = False) -> Iterator[Measurement]:
        def read(printed: str) -> tuple[list[int], float]:
            with (self._out / "labels.csv").open(encoding="utf-8", newline="") as file:
                labels = [int(row["cluster"]) for row in csv.DictReader(file)]
            return labels, json.loads(printed)["timings"]["encode"]

        arguments = ["-m", "clust", "pipeline", self._folder, "--out", self._out, "--overwrite"]
        arguments += ["--json", "--no-cache", "--device", "cpu", "--threads", self._threads]
        return self._by_stage(name, [*arguments, *options], read, peer)

    def with_the_usual_recipe(self) -> Iterator[Measurement]:
        arguments = ["-m", "clust_bench.peers.umap_hdbscan", self._folder, self._threads]
        name = "transformers + UMAP + HDBSCAN"
        return self._by_stage(name, arguments, json.loads, True, "transformers", "umap")

    def _by_stage(
        self,
        name: str,
        arguments: list[object],
        read: Callable[[str], tuple[list[int], float]],
        peer: bool,
        *needs: str,
    ) -> Iterator[Measurement]:
        """`read` finds the labels and the seconds of encoding, once the process has ended."""
        from sklearn import metrics

        encoding = 0.0

        def check(printed: str) -> Quality:
            nonlocal encoding
            labels, encoding = read(printed)
            require(len(labels) == len(self._truth) and min(labels) >= 0, "photos lack labels")
            return {
                "K": len(np.unique(labels)),
                "ARI": metrics.adjusted_rand_score(self._truth, labels),
                "NMI": metrics.normalized_mutual_info_score(self._truth, labels),
            }

        case = f"{len(self._truth)} photos"
        whole = measure_process(
            f"{case}, whole job", name, arguments, check, peer=peer, needs=needs
        )
        yield whole
        if whole.seconds:
            yield Measurement(f"{case}, load and encode", name, encoding, peer)
            yield Measurement(f"{case}, cluster and the rest", name, whole.seconds - encoding, peer)
