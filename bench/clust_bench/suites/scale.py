"""Time and memory against the number of rows: beside the peers, by stage, and on two workers."""

import faulthandler
import os
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from clust.engine.config import Config
from clust.engine.search.sample import WHOLE
from clust.inputs.reading import read_input
from clust.io.run_folder import claim_run_folder
from clust.jobs.job import Job
from clust.jobs.pipeline import run_pipeline
from clust.jobs.saving import save_run
from clust.runtime.timing import Stopwatch
from clust_bench.contest import Contender, pipeline
from clust_bench.generated import write_embeddings
from clust_bench.labelled_sets import stored_vectors
from clust_bench.measure import (
    Measurement,
    Quality,
    Settings,
    forget_peak,
    isolated,
    measure,
    missing_modules,
    peak_memory,
    require,
)
from clust_bench.peers import clusterers
from clust_bench.processes import measure_process

_WIDTH, _WARM_UP_ROWS = 128, 5000
#: For one contender on one case. It skips a case that it would surely not finish.
_LIMIT_SECONDS = 600


@dataclass(frozen=True)
class _Case:
    name: str
    vectors: Path
    classes: np.ndarray

    def check(self, found: np.ndarray | clusterers.WithNoise) -> Quality:
        labels = clusterers.filled(found)
        require(len(labels) == len(self.classes) and labels.min() >= 0, "rows were left out")
        return {"K": len(np.unique(labels)), "ARI": adjusted_rand_score(self.classes, labels)}


def run(settings: Settings) -> Iterator[Measurement]:
    ours = Contender("clust", pipeline())
    # Compiling umap-learn and EVoC alone takes longer than a quick run.
    peers = [
        Contender("EVoC", clusterers.quickest_evoc, True, ["evoc"]),
        Contender("UMAP + HDBSCAN", clusterers.umap_hdbscan, True, ["umap"]),
    ] * (not settings.quick)
    with tempfile.TemporaryDirectory() as scratch:
        file, paces = Path(scratch, "vectors.npy"), dict[str, float]()
        for rows in (5000, 40_000) if settings.quick else (2000, 10_000, 100_000, 1_000_000):
            case = _Case(f"{rows:,} x {_WIDTH}", file, write_embeddings(file, rows, _WIDTH))
            yield from _contest(case, [ours, *peers], paces)
            yield from isolated(_by_stage, case)
            yield from _commands(case, settings.threads)
        for data in () if settings.quick else stored_vectors(settings, least=10_000):
            np.save(file, data.x[:5000])
            yield from _contest(
                _Case(f"5,000 of {data.name}", file, data.y[:5000]), [ours, *peers], {}
            )
            if len(data.y) <= WHOLE:
                continue
            np.save(file, data.x)
            whole = Contender("clust, with no sample", pipeline(sample="all"))
            yield from _contest(_Case(data.name, file, data.y), [ours, whole, *peers], {})


def _contest(
    case: _Case, contenders: list[Contender], paces: dict[str, float]
) -> Iterator[Measurement]:
    """`paces` keeps each contender's seconds a row, from one case to the next."""
    rows = len(case.classes)
    for contender in contenders:
        lack = partial(Measurement, case.name, contender.name, peer=contender.peer)
        if absent := missing_modules(contender.needs):
            yield lack(missing=absent)
        elif paces.get(contender.name, 0) * rows > _LIMIT_SECONDS:
            yield lack(missing=f"would take over {_LIMIT_SECONDS} s, going by fewer rows")
        else:
            try:
                yield (found := isolated(_measure, case, contender))
            except BrokenProcessPool:
                yield (found := lack(wrong=f"ran out of memory, or past {_LIMIT_SECONDS} s"))
            paces[contender.name] = (found.seconds or _LIMIT_SECONDS) / rows


def _measure(case: _Case, contender: Contender) -> Measurement:
    """From mapped vectors to labels, with the contender loaded and compiled."""
    warnings.simplefilter("ignore")
    x = np.load(case.vectors, mmap_mode="r")
    contender.cluster(x[:_WARM_UP_ROWS], 0, 0)
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(_LIMIT_SECONDS, file=nowhere, exit=True)
        work = partial(contender.cluster, x, 0, 0)
        budget = 1 if len(x) <= WHOLE else 0
        found = measure(
            case.name, contender.name, work, case.check, peer=contender.peer, budget=budget
        )
        faulthandler.cancel_dump_traceback_later()
    return replace(found, peak_bytes=peak_memory())


class _PeakWatch(Stopwatch):
    """Also notes the process's largest size within each stage."""

    def __init__(self) -> None:
        super().__init__()
        self.peaks: dict[str, int] = {}
        self._open = ["between"]

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._note()
        self._open.append(name)
        with super().stage(name):
            yield
        self._note()
        self._open.pop()

    def _note(self) -> None:
        self.peaks[self._open[-1]] = max(self.peaks.get(self._open[-1], 0), peak_memory() or 0)
        forget_peak()


def _by_stage(case: _Case) -> list[Measurement]:
    for rows in (_WARM_UP_ROWS, None):
        job = Job(watch=(watch := _PeakWatch()))
        with watch.stage("read"):
            dataset = read_input(np.load(case.vectors, mmap_mode="r")[:rows])
        result = run_pipeline(job, dataset, Config())
        with watch.stage("write"), claim_run_folder(case.vectors.with_name("run"), True) as folder:
            save_run(result, folder)
    case.check(result.labelling.cluster)
    return [
        Measurement(
            f"{case.name}, by stage", name, seconds, peak_bytes=watch.peaks.get(name) or None
        )
        for name, seconds in watch.seconds.items()
    ]


def _commands(case: _Case, threads: int) -> Iterator[Measurement]:
    """The whole command. The peak of a run on workers would leave theirs out."""
    out, first = case.vectors.with_name("run"), list[np.ndarray]()

    def check(_printed: str) -> Quality:
        labels = np.loadtxt(out / "labels.csv", int, delimiter=",", skiprows=1, usecols=1)
        first.append(labels)
        require(np.array_equal(labels, first[0]), "the labels differ from one process's")
        return case.check(labels)

    command = "-m", "clust", "pipeline", case.vectors, "--out", out, "--overwrite"
    timed = partial(measure_process, f"{case.name}, whole command", check=check)
    yield timed("one process", [*command, "--threads", threads])
    spread = [*command, "--threads", 2, "--scheduler", "local"]
    yield replace(timed("two workers", spread, needs=["distributed"]), peak_bytes=None)
