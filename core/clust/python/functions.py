"""The commands that need no fitted `Pipeline`: ``embed`` and ``compare``."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from clust.api.messages import Message
from clust.engine.config import Config
from clust.errors import InputError, tell
from clust.jobs import comparing, embedding
from clust.jobs.differences import Comparison
from clust.jobs.job import Job
from clust.python.parameters import config_of
from clust.python.pipeline import Pipeline, padded


def embed(X: Any, **parameters: Any) -> np.ndarray:
    """The encoder's vectors for `X`, without clustering; NaN for an item that cannot be read.

    `parameters` are those of `Pipeline`.
    """
    config, job = _prepared(parameters)
    encoded, messages = embedding.embed(job, dataset := job.read(X, config), config)
    tell(messages)
    return padded(encoded.values.astype(np.float32), encoded.kept, len(dataset.names), np.nan)


def compare(
    *sources: Any,
    preset: str | Iterable[str] = (),
    config: Any = (),
    seed: int | Iterable[int] = (),
    labels: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **parameters: Any,
) -> Comparison:
    """Set results side by side, and show how they differ.

    Parameters
    ----------
    *sources
        Fitted pipelines and run folders, and at most one input.
    preset, config, seed : one or several, optional
        Each preset and each config file is run on the input with each seed.
    labels : str, optional
        Where the true labels are, as with ``--labels``.
    out : path, optional
        The folder under which the new runs are kept.
    **parameters
        Those of `Pipeline`, for every new run.
    """
    shared, job = _prepared(parameters)
    own_seed = shared.seed if "random_state" in parameters else None
    shared = dataclasses.replace(shared, labels=labels, seed=own_seed)
    files = [Path(file).expanduser() for file in _listed(config)]
    recipes = comparing.Recipes(shared, _listed(preset), files, _listed(seed))
    folder = None if out is None else Path(out).expanduser()
    found = comparing.compare(job, list(map(_run_or_input, sources)), recipes, folder, overwrite)
    failures = [f"{name}: {error}" for name, error in found.errors.items()]
    if not found.results:
        raise InputError(" ".join(failures))
    tell([*found.warnings(), *(Message("warning", text) for text in failures)])
    return found


def _prepared(parameters: dict[str, Any]) -> tuple[Config, Job]:
    model = Pipeline(**parameters)
    config, registry = config_of(model.get_params(deep=False))
    return config, Job(cache=model.cache, scheduler=model.scheduler, registry=registry)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _run_or_input(source: Any) -> Any:
    if not isinstance(source, Pipeline):
        return source
    check_is_fitted(source)
    return source.run_
