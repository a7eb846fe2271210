"""Saves a run as JSON and safetensors, and loads it without running anything from the folder."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from clust.components import Stage
from clust.config import Config
from clust.diagnostics import Crowding
from clust.distinct import DistinctRows
from clust.errors import InputError
from clust.features import Features
from clust.hooks import Kind
from clust.io.dataset import RowNumbers
from clust.io.new_files import finish_moving_in
from clust.io.run import ARRAYS, FILES, FORMAT, RECORD, STRUCTURE, Run
from clust.levels import Level
from clust.model import Model
from clust.plan import Plan, Step, make_plan
from clust.registry import installed
from clust.space import Projection, Space

#: The option by which an encoder takes a folder of pretrained weights.
WEIGHTS = "weights"
_ARRAY_MARK = "$array"
_PLAIN_MODEL = ("settings", "labels", "score", "cluster_of_label", "confidence", "outlier")
_PLAIN_RUN = (
    *("input_kind", "truth", "class_names", "scores", "trials", "device"),
    *("fingerprints", "duplicate_of"),
    *("timings", "backends", "notes", "warnings", "versions"),
)


def save_model(run: Run, folder: Path) -> None:
    model, arrays = run.model, dict[str, np.ndarray]()

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"Only arrays and JSON data can be saved, not {type(value).__name__}.")
        arrays[key := str(len(arrays))] = np.require(value, requirements="C")
        return {_ARRAY_MARK: key}

    structure = {
        "format": FORMAT,
        "plugins": _plugins(model.plan),
        "config": model.plan.config.as_data(),
        "input": run.input_path and str(run.input_path),
        "names": None if isinstance(run.names, RowNumbers) else list(run.names),
        "skipped": run.skipped,
        "encoder": _describe(model.plan.encoder),
        "refiners": [_describe(step) for step in model.refiners],
        "assigner": model.assigner and _describe(model.assigner),
        "rows": vars(model.rows),
        "encoded": model.encoded.values,
        "projection": vars(model.reference.projection),
        "refined": model.refined and [model.refined.values, model.refined.distance],
        "crowding": vars(model.crowding),
        "levels": [vars(level) for level in model.levels],
        **{name: getattr(model, name) for name in _PLAIN_MODEL},
        **{name: getattr(run, name) for name in _PLAIN_RUN},
    }
    text = json.dumps(structure, default=set_aside)
    (folder / STRUCTURE).write_text(text, encoding="ascii")
    try:
        save_file(arrays, folder / ARRAYS, {"checksum": _checksum(json.loads(text), arrays)})
    except SafetensorError as error:
        raise OSError(f"Cannot write {folder / ARRAYS}: {error}") from error
    # The library writes a temporary file, which only its owner may read.
    shutil.copymode(folder / STRUCTURE, folder / ARRAYS)


def load_model(folder: Path, weights: str | os.PathLike[str] | None = None) -> Run:
    """The run in `folder`. `weights` is where the encoder's pretrained weights are now."""
    if not folder.is_dir():
        fault = "is a file; give its folder" if folder.exists() else "does not exist"
        raise InputError(f"The run {folder} {fault}.")
    try:
        finish_moving_in(folder, FILES)
        # Any format has a record, whatever its other files are called. This one can do without.
        with suppress(OSError, json.JSONDecodeError, UnicodeError, LookupError, TypeError):
            _check_format(folder, json.loads((folder / RECORD).read_bytes())["format"])
        saved = _read(folder)
        if weights is not None:
            _point_at(saved, os.fspath(Path(weights).expanduser().absolute()))
        return _run(saved)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"The run {folder} cannot be read: {error}") from error
    except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
        raise _damaged(folder, f"{type(error).__name__}: {error}") from error


def _read(folder: Path) -> dict[str, Any]:
    if missing := [name for name in (STRUCTURE, ARRAYS) if not (folder / name).is_file()]:
        raise InputError(f"{folder} is not a whole run folder: it has no {' or '.join(missing)}.")
    text = (folder / STRUCTURE).read_bytes()
    try:
        structure = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(folder, f"{STRUCTURE} is cut short or not JSON") from error
    _check_format(folder, structure["format"])
    _check_plugins(folder, structure["plugins"])
    try:
        with safe_open(folder / ARRAYS, "numpy") as file:
            checksum = (file.metadata() or {}).get("checksum")
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise _damaged(folder, f"{ARRAYS} is cut short or not a safetensors file") from error
    if checksum != _checksum(structure, arrays):
        raise _damaged(folder, f"{STRUCTURE} and {ARRAYS} were changed or come from two runs")
    return json.loads(text, object_hook=lambda o: arrays[o[_ARRAY_MARK]] if _ARRAY_MARK in o else o)


def _checksum(structure: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """Covers both files, so that neither damage nor a mix of two runs can give wrong labels."""
    total = zlib.crc32(json.dumps(structure, sort_keys=True).encode())
    for key, array in sorted(arrays.items()):
        total = zlib.crc32(f"{key} {array.dtype.name} {array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"The run {folder} is damaged: {cause}. Restore it, or run it again.")


def _check_format(folder: Path, found: int) -> None:
    if found > FORMAT:
        raise InputError(
            f"The run {folder} has format {found}, but this clust reads up to {FORMAT}. "
            "Upgrade clust-framework."
        )


def _plugins(plan: Plan) -> list[tuple[Kind, str, str]]:
    """The kind, name and plugin of each component that the plan names."""
    steps: dict[Kind, Sequence[Step[Any]]] = {
        "encoder": [plan.encoder],
        "refiner": plan.refiners,
        "assigner": [plan.assigner],
        "optimizer": [plan.optimizer],
        "metric": [plan.fitness, *plan.metrics],
    }
    return [
        (kind, step.name, installed().entry(kind, step.name).plugin)
        for kind in steps
        for step in steps[kind]
    ]


def _check_plugins(folder: Path, needed: list[tuple[Kind, str, str]]) -> None:
    present = {(entry.kind, entry.descriptor.name) for entry in installed()}
    for kind, name, plugin in needed:
        if (kind, name) not in present:
            lack = f"The run {folder} needs the {kind} {name!r}. Install its plugin, {plugin}."
            raise InputError(" ".join([lack, *installed().faults]))


def _point_at(saved: dict[str, Any], weights: str) -> None:
    encoder = saved["encoder"]
    if WEIGHTS not in encoder["options"]:
        raise InputError(f"The run's encoder, {encoder['name']}, takes no folder of weights.")
    encoder["options"][WEIGHTS] = weights
    saved["config"]["options"].setdefault(encoder["name"], {})[WEIGHTS] = weights


def with_absolute_weights(config: Config) -> Config:
    """`config` with each folder of weights named so that a change of directory cannot lose it."""
    folders = {
        name: {WEIGHTS: os.fspath(Path(given).expanduser().absolute())}
        for name, options in config.options.items()
        if isinstance(given := options.get(WEIGHTS), str | os.PathLike)
        and Path(given).expanduser().is_dir()
    }
    return Config(options=folders).over(config)


def _describe(step: Step[Stage]) -> dict[str, Any]:
    state = {key: value for key, value in vars(step.component).items() if _is_learned(key)}
    return {"name": step.name, "options": step.component.options(), "state": state}


def _is_learned(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.startswith("_")


def _restore(kind: Kind, saved: dict[str, Any]) -> Step[Any]:
    component = installed().build(kind, saved["name"], saved["options"])
    vars(component).update({k: value for k, value in saved["state"].items() if _is_learned(k)})
    return Step(saved["name"], component)


def _run(saved: dict[str, Any]) -> Run:
    config, has_labels = Config.parse(saved["config"]), saved["truth"] is not None
    plan = make_plan(config, saved["input_kind"], installed(), has_labels=has_labels)
    plan = dataclasses.replace(plan, encoder=_restore("encoder", saved["encoder"]))
    encoder, projection = plan.encoder.component, Projection(**saved["projection"])
    encoded = Features(saved["encoded"], projection.distance, encoder.trained_head())
    encoded.space = Space(encoded.values, projection)
    model = Model(
        plan=plan,
        refiners=tuple(_restore("refiner", refiner) for refiner in saved["refiners"]),
        assigner=saved["assigner"] and _restore("assigner", saved["assigner"]),
        rows=DistinctRows(**saved["rows"]),
        encoded=encoded,
        refined=saved["refined"] and Features(*saved["refined"]),
        crowding=Crowding(**saved["crowding"]),
        levels=[Level(**level) for level in saved["levels"]],
        **{name: saved[name] for name in _PLAIN_MODEL},
    )
    return Run(
        model=model,
        input_path=saved["input"] and Path(saved["input"]),
        names=saved["names"] or RowNumbers(len(model.rows.of_item)),
        skipped=[(item, reason) for item, reason in saved["skipped"]],
        **{name: saved[name] for name in _PLAIN_RUN},
    )
