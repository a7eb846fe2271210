"""Runs several recipes on one input, and sets them beside saved runs."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from clust.engine.config import Config
from clust.errors import InputError
from clust.inputs.dataset import Dataset
from clust.io.model_files import load_model
from clust.io.run import Run
from clust.io.run_folder import claim_run_folder, holds_run
from clust.jobs.differences import Comparison, Result
from clust.jobs.job import Job
from clust.jobs.pipeline import run_pipeline
from clust.runtime.timing import Stopwatch


@dataclasses.dataclass(frozen=True)
class Recipes:
    """Each preset and each config file is run with each seed. The `shared` settings win."""

    shared: Config
    presets: Sequence[str] = ()
    files: Sequence[Path] = ()
    seeds: Sequence[int | str] = ()

    def __bool__(self) -> bool:
        return bool(self.presets or self.files or self.seeds)

    def configs(self, job: Job, like: Run | None) -> list[tuple[str, Config]]:
        """They read the input as the run `like` did. Seeds alone repeat all its settings."""
        named = [(name, Config.preset(name, job.registry)) for name in self.presets]
        named += [(path.stem, Config.read(path)) for path in self.files]
        base = Config()
        if like:
            base = dataclasses.replace(like.model.plan.config, device=None, threads=None)
            base = Config(**base.reading()) if named else base
        seeds: Sequence[int | str | None] = [*self.seeds] or [None]
        found = []
        for name, config in named or [("" if like or len(self.seeds) > 1 else "default", base)]:
            config = self.shared.over(config.over(base))
            for seed in seeds:
                title = f"{name}-seed-{seed}".lstrip("-") if self.seeds[1:] or not name else name
                found.append((title, Config.parse({"seed": seed}).over(config)))
        # Every recipe reports the scores that any of them adds to the usual ones.
        usual = Config.preset("default", job.registry).metric or ()
        asked = [name for _, config in named for name in config.metric or () if name not in usual]
        metric = tuple(dict.fromkeys([*asked, *(self.shared.metric or ())]))
        return [(name, dataclasses.replace(config, metric=metric)) for name, config in found]


def compare(
    job: Job, sources: Sequence[Any], recipes: Recipes, out: Path | None, overwrite: bool
) -> Comparison:
    """`sources` are runs or their folders, and at most one input. With `out`, new runs are kept."""
    saved = [_saved(source, at) for at, source in enumerate(sources, 1) if _is_run(source)]
    inputs = [source for source in sources if not _is_run(source)]
    for path in (Path(source).expanduser() for source in inputs if _is_path(source)):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if len(inputs) > 1:
        raise InputError("compare takes one input, and beside it only run folders.")
    if len(sources) < 2 and not recipes:
        raise InputError("There is nothing to compare. Give runs, presets, configs or seeds.")
    configs = []
    if inputs or recipes:
        like = None if inputs or not saved else saved[0][1]
        if not (inputs or (like and like.input_path)):
            raise InputError("Give the input too, as no run here knows a file to read.")
        inputs, configs = inputs or [like and like.input_path], recipes.configs(job, like)
    elif dataclasses.replace(recipes.shared, device=None, threads=None) != Config():
        raise InputError("Saved runs are compared as they are. For new ones, add presets or seeds.")
    names = _distinct([name for name, _ in (*saved, *configs)])
    results = [Result(name, run) for name, (_, run) in zip(names, saved, strict=False)]
    planned = dict(zip(names[len(saved) :], (config for _, config in configs), strict=True))
    return _with_new(results, job, inputs[0] if inputs else None, planned, out, overwrite)


def _with_new(
    results: list[Result],
    job: Job,
    source: Any,
    configs: Mapping[str, Config],
    out: Path | None,
    overwrite: bool,
) -> Comparison:
    """A recipe that cannot run is refused first. One that fails later costs the others nothing."""
    datasets: dict[str, Dataset] = {}
    encodings: dict[str, list[Any]] = {}
    jobs, errors = {}, {}
    for name, config in configs.items():
        try:
            if (key := repr((config.reading(), config.encoder))) not in datasets:
                datasets[key] = job.read(source, config)
            job.checked_plan(dataset := datasets[key], config)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        shared = encodings.setdefault(repr((config.reading(), dataset.items.kind)), [])
        jobs[name] = dataclasses.replace(job, encodings=shared, watch=Stopwatch()), dataset
    with ExitStack() as stack:
        places = {name: out / name for name in jobs} if out else {}
        folders = {n: stack.enter_context(claim_run_folder(places[n], overwrite)) for n in places}
        for name, (own, dataset) in jobs.items():
            known = len(own.encodings)
            try:
                run = run_pipeline(own, dataset, configs[name], folders.get(name))
                results.append(Result(name, run, len(own.encodings) == known, places.get(name)))
            except InputError as error:
                errors[name] = str(error)
    return Comparison(results, errors)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_run(source: Any) -> bool:
    return holds_run(Path(source).expanduser()) if _is_path(source) else isinstance(source, Run)


def _saved(source: Any, place: int) -> tuple[str, Run]:
    if isinstance(source, Run):
        return f"run-{place}", source
    return str(Path(source)), load_model(Path(source).expanduser())


def _distinct(names: list[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        while name.casefold() in map(str.casefold, found):
            name += "+"
        found.append(name)
    return found
